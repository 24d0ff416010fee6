"""`keras.layers`."""
