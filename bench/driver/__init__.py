"""What the suites share: servers, peers, inputs, measuring and reporting."""
