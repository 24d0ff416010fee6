"""Saves two steps of the layer on identical images, on two devices or as one worker of a cluster."""

import sys

import keras
import numpy as np
import tensorflow as tf

import augbridge as ab

kind, path = sys.argv[1:]
if kind == "mirrored":
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
else:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()

spec, images = ab.Spec([ab.ChannelShift(0.3)]), np.full((8, 2, 2, 3), 128, np.float32)
with strategy.scope():
    layer = ab.as_layer(spec, seed=0)


@tf.function
def step():
    return strategy.experimental_local_results(strategy.run(layer, [tf.constant(images)], {"training": True}))


np.save(path, np.concatenate([*step(), *step()]))

if kind == "mirrored":
    with strategy.scope():
        model = keras.Sequential([keras.Input((2, 2, 3)), layer, keras.layers.Dense(1)])
        model.compile("adam", "mse")
    dataset = ab.map_dataset(spec, tf.data.Dataset.from_tensor_slices((images, images[..., :1])).batch(4))
    model.fit(dataset, shuffle=False, verbose=0)
    assert layer.samples_seen.numpy() == 16 + 4
