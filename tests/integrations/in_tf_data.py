"""tf.data, with Keras on JAX or torch."""

import numpy as np
import tensorflow as tf
from graph_cases import assert_same_scene, on_cpu, scene

import augbridge as ab

pair = {role: scene()[role] for role in ("images", "masks")}
dataset, spec = tf.data.Dataset.from_tensors(pair), ab.Spec([ab.Rotate(40)])
[result] = dataset.map(ab.as_layer(spec, seed=0))
assert_same_scene(result, on_cpu(spec, pair))

[in_graph], [in_python] = (ab.map_dataset(spec, dataset, name, seed=0) for name in ("graph", "cpu"))
assert_same_scene(in_graph, tf.nest.map_structure(np.asarray, in_python))

spec = ab.Spec([ab.VerticalFlip(p=1), ab.Brightness(offset=(0.2, 0.2))])
[result] = dataset.map(ab.as_layer(spec, "keras"))
assert_same_scene(result, on_cpu(spec, pair))
