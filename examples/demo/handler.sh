#!/bin/sh
# Handles one line of an access log. Exit status 0 is done, 65 parks it, and any other retries it.
read -r _ _ _ _ _ _ path _ status _

case $status in
  [1-5][0-9][0-9]) ;;
  *) exit 65 ;;
esac
# Stands in for a service that is down for a moment.
if [ "$path" = /checkout ] && [ "$WEIR_ATTEMPT" = 1 ]; then exit 1; fi

echo "handled $path ($status) on attempt $WEIR_ATTEMPT"
