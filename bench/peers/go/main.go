// The AWS SDK for Go v2 as a peer: goroutines that make batch calls on one shared client.
//
//	sqs-peer send|consume QUEUE_URL FILE COUNT CONCURRENCY
//
// COUNT is a multiple of 10. AWS_ENDPOINT_URL names the endpoint and AWS_CA_BUNDLE its CA.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const batchSize = 10

type queue struct {
	client *sqs.Client
	url    *string
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func newClient(ctx context.Context, concurrency int) *sqs.Client {
	// The default pool keeps 10 idle connections, and would shake hands again for the rest.
	pool := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.MaxIdleConns = concurrency
		transport.MaxIdleConnsPerHost = concurrency
		transport.MaxConnsPerHost = concurrency
		transport.ReadBufferSize = 32 << 10
		transport.WriteBufferSize = 32 << 10
	})
	return sqs.NewFromConfig(must(config.LoadDefaultConfig(ctx, config.WithHTTPClient(pool))))
}

func (q queue) sendBatch(ctx context.Context, lines []string, first int) {
	entries := make([]types.SendMessageBatchRequestEntry, batchSize)
	for i := range entries {
		entries[i].Id = aws.String(strconv.Itoa(i))
		entries[i].MessageBody = &lines[(first+i)%len(lines)]
	}
	must(q.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: entries}))
}

func (q queue) consumeBatch(ctx context.Context) {
	received := must(q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: q.url, MaxNumberOfMessages: batchSize, WaitTimeSeconds: 20,
	}))
	entries := make([]types.DeleteMessageBatchRequestEntry, len(received.Messages))
	for i, message := range received.Messages {
		entries[i].Id = aws.String(strconv.Itoa(i))
		entries[i].ReceiptHandle = message.ReceiptHandle
	}
	must(q.client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: q.url, Entries: entries}))
}

// inParallel calls handle with the number of the first message of each batch.
func inParallel(count, concurrency int, handle func(first int)) {
	var next atomic.Int64
	take := func() int { return int(next.Add(batchSize)) - batchSize }
	var workers sync.WaitGroup
	for range concurrency {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for first := take(); first < count; first = take() {
				handle(first)
			}
		}()
	}
	workers.Wait()
}

func main() {
	if len(os.Args) != 6 || os.Getenv("AWS_ENDPOINT_URL") == "" {
		log.Fatal("usage: AWS_ENDPOINT_URL=URL sqs-peer send|consume QUEUE_URL FILE COUNT CONCURRENCY")
	}
	mode, url, file := os.Args[1], os.Args[2], os.Args[3]
	count, concurrency := must(strconv.Atoi(os.Args[4])), must(strconv.Atoi(os.Args[5]))

	// The SDK allocates heavily; trade memory for fewer collections.
	debug.SetGCPercent(400)

	ctx := context.Background()
	q := queue{client: newClient(ctx, concurrency), url: &url}
	if mode == "send" {
		lines := strings.Split(strings.TrimSuffix(string(must(os.ReadFile(file))), "\n"), "\n")
		inParallel(count, concurrency, func(first int) { q.sendBatch(ctx, lines, first) })
	} else {
		inParallel(count, concurrency, func(int) { q.consumeBatch(ctx) })
	}
}
