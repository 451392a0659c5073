import { readFileSync } from 'node:fs';

/** The non-empty lines of a UTF-8 file. */
export function readLines(path) {
  return readFileSync(path, 'utf8').split('\n').filter(Boolean);
}
