"""A spec inside other frameworks: the Keras layer, Keras's trainers and tf.data."""
