"""`keras_cv.layers`."""
