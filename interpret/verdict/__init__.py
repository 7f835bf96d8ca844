"""Which observable, if any, a model computes, and how sure we can be."""
