"""Components of the running node: subscriptions, the frame thread, publishers, services and diagnostics."""
