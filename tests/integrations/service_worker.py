"""A tf.data service worker. It never imports augbridge."""

import sys

import tensorflow as tf

config = tf.data.experimental.service.WorkerConfig(
    sys.argv[1], worker_address="localhost:%port%", heartbeat_interval_ms=100
)
worker = tf.data.experimental.service.WorkerServer(config)
print("ready", flush=True)
worker.join()
