"""One graph as a plain module."""

from collections.abc import Mapping

from torch import Tensor, nn

from flappy.networks.graph import cascade


class GraphModule(nn.Module):
    """`logits = module(observations)`, for observations [N, ...].

    With recurrent links it is `logits, memory = module(observations, memory)`, and the memory is
    None at an episode's start. Link k leads from node `source[k]` to node `target[k]`; genes.py
    says how nodes are numbered.
    """

    marks: Tensor
    innovation: Tensor
    source: Tensor
    target: Tensor
    enabled: Tensor
    input_gain: Tensor
    input_shift: Tensor
    output_gain: Tensor
    output_shift: Tensor
    activation: Tensor  # only if there is a choice

    def __init__(
        self, genes: Mapping[str, Tensor], activations: cascade.Activations, recurrent: bool
    ) -> None:
        super().__init__()
        self.nonlinearity, self.recurrent = activations, recurrent
        self.weight = nn.Parameter(genes["weight"])
        for name, values in genes.items():
            if name != "weight":
                self.register_buffer(name, values)

    def extra_repr(self) -> str:
        sizes = f"hidden nodes={len(self.marks)}, links={int(self.enabled.sum())}"
        return (
            f"{sizes}, activation={'/'.join(self.nonlinearity.names)}, recurrent={self.recurrent}"
        )

    def weights(self) -> cascade.Weights:
        """The smallest cascade that holds it."""
        inputs, outputs = len(self.input_gain), len(self.output_gain)
        nodes = outputs + len(self.marks)
        ends = (self.target - 1 - inputs, self.source)
        matrix = self.weight.new_zeros(nodes, 1 + inputs + nodes)
        matrix = matrix.index_put(ends, self.weight * self.enabled, accumulate=True)
        matrix = matrix.roll(-outputs, 0)[None]  # the outputs go last
        bias, from_inputs, between = matrix.split([1, inputs, nodes], 2)
        scale = self.output_gain[None], self.output_shift[None]
        kinds = (
            self.activation.roll(-outputs)[None]
            if "activation" in self._buffers
            else scale[0][:, :0]
        )
        return cascade.Weights(from_inputs, bias[..., 0], between.roll(-outputs, 2), *scale, kinds)

    def forward(self, observations: Tensor, memory: Tensor | None = None) -> object:
        weights, episodes = self.weights(), observations.shape[0]
        x = observations.reshape(1, -1, len(self.input_gain)) * self.input_gain + self.input_shift
        nodes = weights.bias.shape[1]
        if memory is not None:
            if not self.recurrent:
                raise TypeError("this graph has no recurrent links, so it takes no memory")
            memory = memory.reshape(1, -1, nodes)
        elif self.recurrent:
            memory = x.new_zeros(1, x.shape[1], nodes)
        logits, memory = cascade.run(weights, self.nonlinearity, x, memory)
        logits = logits.reshape(episodes, -1)
        return logits if memory is None else (logits, memory.reshape(episodes, -1))
