// BullMQ as a peer. REDIS_PORT names a Redis on 127.0.0.1.
//
// usage: node bullmq.js enqueue FILE | enqueue-each FILE | work COUNT CONCURRENCY | latency COUNT

import { setTimeout as sleep } from 'node:timers/promises';

import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';

import { readLines } from './lines.js';

const QUEUE = 'q';
const BULK_SIZE = 1000;
const LATENCY_GAP_MS = 3;

const connection = new Redis({
  host: '127.0.0.1',
  port: Number(process.env.REDIS_PORT),
  maxRetriesPerRequest: null,
});

// The other queues keep no finished jobs either.
const openQueue = () =>
  new Queue(QUEUE, { connection, defaultJobOptions: { removeOnComplete: true } });

/** Resolves once `count` jobs are acknowledged. */
function runWorker(count, concurrency, perform) {
  return new Promise((resolve, reject) => {
    let completed = 0;
    new Worker(QUEUE, perform, { connection, concurrency })
      .on('completed', () => {
        if (++completed === count) resolve();
      })
      .on('error', reject);
  });
}

async function enqueue(file) {
  const queue = openQueue();
  const lines = readLines(file);
  for (let i = 0; i < lines.length; i += BULK_SIZE) {
    await queue.addBulk(lines.slice(i, i + BULK_SIZE).map((data) => ({ name: 'Noop', data })));
  }
}

async function enqueueEach(file) {
  const queue = openQueue();
  for (const line of readLines(file)) await queue.add('Noop', line);
}

function work(count, concurrency) {
  return runWorker(Number(count), Number(concurrency), async () => {});
}

async function latency(count) {
  const queue = openQueue();
  const waitsMs = [];
  const finished = runWorker(Number(count), 1, async (job) => {
    waitsMs.push(performance.now() - job.data);
  });
  await queue.waitUntilReady();
  for (let i = 0; i < Number(count); i++) {
    await sleep(LATENCY_GAP_MS);
    await queue.add('Noop', performance.now());
  }
  await finished;
  waitsMs.sort((a, b) => a - b);
  const percentile = (share) => Math.round(1000 * waitsMs[Math.floor(waitsMs.length * share)]);
  console.log(JSON.stringify({ p50_us: percentile(0.5), p99_us: percentile(0.99) }));
}

const [mode, ...operands] = process.argv.slice(2);
await { enqueue, 'enqueue-each': enqueueEach, work, latency }[mode](...operands);
process.exit(0); // The connections are still open.
