#!/bin/sh
# Lints the Go, JavaScript and Ruby peers. Needs go, npm and rubocop.
set -eu

peers=$(cd "$(dirname "$0")/peers" && pwd)
output=$peers/../../build/bench
mkdir -p "$output/lint"
output=$(cd "$output" && pwd)

unformatted=$(gofmt -l "$peers/go")
if [ -n "$unformatted" ]; then
  echo "needs gofmt: $unformatted" >&2
  exit 1
fi
# The SDK needs a newer Go than Debian 12's. CI must have one.
if [ -n "${CI:-}" ] || go version | grep -qE ' go1\.(2[5-9]|[3-9][0-9])'; then
  (cd "$peers/go" && GOPATH=$output/go GOCACHE=$output/go/cache go vet -modcacherw ./...)
else
  echo "go vet: not run, since it needs Go 1.25" >&2
fi

# ESLint runs on a copy, so that node_modules stays out of the source tree.
rm -f "$output"/lint/*.js
cp "$peers"/node/*.js "$peers"/node/*.json "$output/lint"
(cd "$output/lint" && npm ci --silent --ignore-scripts --cache "$output/npm" &&
  node_modules/.bin/eslint --max-warnings 0 .)

rubocop --cache false --format quiet "$peers/sidekiq"
