#!/bin/sh
# Sends a log file through an embedded queue, with one retry and one parked message.
set -eu
cd "$(dirname "$0")"
WEIR_DATA_DIR=$(mktemp -d)
export WEIR_DATA_DIR
trap 'rm -rf "$WEIR_DATA_DIR"' EXIT

show() {
  printf '\n$ %s\n' "$*"
  "$@" 2>&1
}

show weir send local:orders access.log
# A drain exits 1 when it has parked something, as this one should.
show weir work local:orders --drain --backoff 500ms -- ./handler.sh || [ $? = 1 ]
show weir receive local:orders-dead --json
show weir queue stats local:orders local:orders-dead

printf '\nThe same commands work on sqs:orders. The program is %s\n' "$(command -v weir)"
