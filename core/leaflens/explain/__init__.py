"""Where a model looked: the CNN's top-activation map, the Seq-RNN's λ_t, and how to draw them."""
