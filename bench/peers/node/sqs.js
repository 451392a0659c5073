// sqs-producer and sqs-consumer as a peer: many of each on one shared client.
//
// usage: node sqs.js send|consume QUEUE_URL FILE COUNT CONCURRENCY
// COUNT is a multiple of 10. AWS_ENDPOINT_URL names the endpoint and AWS_CA_BUNDLE its CA.

import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';

import { SQSClient } from '@aws-sdk/client-sqs';
import { Consumer } from 'sqs-consumer';
import { Producer } from 'sqs-producer';

import { readLines } from './lines.js';

const BATCH_SIZE = 10;

function createClient(concurrency) {
  const { AWS_ENDPOINT_URL: endpoint, AWS_CA_BUNDLE: caFile } = process.env;
  if (!endpoint) throw new Error('AWS_ENDPOINT_URL is not set');
  const pool = { keepAlive: true, maxSockets: concurrency, maxFreeSockets: concurrency };
  // One context for all connections, or each would parse the CA again.
  const secureContext = caFile && createSecureContext({ ca: readFileSync(caFile) });
  return new SQSClient({
    endpoint,
    cacheMiddleware: true,
    requestHandler: {
      httpAgent: new http.Agent(pool),
      httpsAgent: new https.Agent({ ...pool, secureContext }),
    },
  });
}

async function send({ sqs, queueUrl, file, count, concurrency }) {
  const lines = readLines(file);
  const producer = Producer.create({ queueUrl, sqs });
  let next = 0;
  const sendBatches = async () => {
    while (next < count) {
      await producer.send(
        Array.from({ length: BATCH_SIZE }, (_, i) => ({
          id: `${i}`,
          body: lines[next++ % lines.length],
        })),
      );
    }
  };
  await Promise.all(Array.from({ length: concurrency }, sendBatches));
}

function consume({ sqs, queueUrl, count, concurrency }) {
  return new Promise((resolve, reject) => {
    let deleted = 0;
    for (let i = 0; i < concurrency; i++) {
      const consumer = Consumer.create({
        queueUrl,
        sqs,
        batchSize: BATCH_SIZE,
        handleMessageBatch: async (messages) => messages,
      });
      consumer.on('message_processed', () => {
        if (++deleted === count) resolve();
      });
      consumer.on('error', reject);
      consumer.start();
    }
  });
}

const [mode, queueUrl, file, ...numbers] = process.argv.slice(2);
const [count, concurrency] = numbers.map(Number);
const sqs = createClient(concurrency);
await { send, consume }[mode]({ sqs, queueUrl, file, count, concurrency });
process.exit(0); // Long polls are still open.
