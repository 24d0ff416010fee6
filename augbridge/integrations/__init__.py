"""A spec inside other frameworks: the Keras layer, tf.data and ImageDataGenerator's hook."""
