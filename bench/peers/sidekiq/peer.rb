# frozen_string_literal: true

# Sidekiq as a peer. REDIS_PORT names a Redis on 127.0.0.1.
#
# usage: ruby peer.rb enqueue FILE | enqueue-each FILE | work COUNT CONCURRENCY | latency COUNT

require 'json'
require 'hiredis'
require 'redis/connection/hiredis'
require 'sidekiq'

BULK_SIZE = 1000
LATENCY_GAP_SECONDS = 0.003
REDIS = { url: "redis://127.0.0.1:#{ENV.fetch('REDIS_PORT')}", driver: :hiredis }.freeze

# Collects a value from each job, and ends the process when all have run.
class Finish
  class << self
    def after(count, &report)
      @count = count
      @report = report
      @values = []
      @lock = Mutex.new
    end

    def record(value)
      @lock.synchronize do
        next if @values.push(value).size < @count

        @report&.call(@values)
        $stdout.flush
        exit!(0) # An orderly shutdown would add seconds of waiting to the measurement.
      end
    end
  end
end

# The job being measured.
class Noop
  include Sidekiq::Worker

  def perform(_payload) = Finish.record(nil)
end

# Records how long it waited to start.
class Timed
  include Sidekiq::Worker

  def perform(enqueued_us) = Finish.record(now_us - enqueued_us)
end

def now_us = Process.clock_gettime(Process::CLOCK_MONOTONIC, :microsecond)

def enqueue(file)
  File.foreach(file, chomp: true).each_slice(BULK_SIZE) do |lines|
    Sidekiq::Client.push_bulk('class' => Noop, 'args' => lines.map { |line| [line] })
  end
end

def enqueue_each(file)
  File.foreach(file, chomp: true) { |line| Noop.perform_async(line) }
end

# Does what the sidekiq command does, with this file as the application.
def run_server(concurrency)
  require 'sidekiq/cli'
  Sidekiq.logger = Sidekiq::Logger.new($stderr, level: :error) # The default logs every job.
  cli = Sidekiq::CLI.instance
  cli.parse(['--require', File.expand_path(__FILE__), '--concurrency', concurrency.to_s])
  Sidekiq.redis = REDIS # The pool's size follows the concurrency, so it is made after parsing.
  cli.run(boot_app: false)
end

def work(count, concurrency)
  Finish.after(Integer(count))
  run_server(concurrency)
end

def trickle(count)
  count.times do
    sleep LATENCY_GAP_SECONDS
    Timed.perform_async(now_us)
  end
end

def print_percentiles(waits)
  waits.sort!
  puts JSON.generate(p50_us: waits[waits.size / 2], p99_us: waits[waits.size * 99 / 100])
end

def latency(count)
  Finish.after(Integer(count)) { |waits| print_percentiles(waits) }
  Sidekiq.on(:startup) { Thread.new { trickle(Integer(count)) } }
  run_server(1)
end

Redis.silence_deprecations = true
Sidekiq.redis = REDIS
mode, *operands = ARGV
case mode
when 'enqueue' then enqueue(*operands)
when 'enqueue-each' then enqueue_each(*operands)
when 'work' then work(*operands)
when 'latency' then latency(*operands)
else abort "unknown mode #{mode}"
end
