"""Specs on the tensors and dicts that Keras layers and tf.data hold."""
