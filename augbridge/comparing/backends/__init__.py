"""Runs one spec on several backends, and judges whether they do the same thing.

A *study* is one spec, with a *column* for each backend or pipeline of the user's. A column must *replay* a
few fixed draws as the `cpu` engine does. It must also pass *trials*, in which one op or the whole spec draws
freely on *probes*: test images from which the drawn parameters can be read back. It is timed through each
*adapter*, which is a way to run a spec, such as `build` or a flow.
"""
