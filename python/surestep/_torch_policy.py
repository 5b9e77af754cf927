"""A network of `train` as a PyTorch module."""

from typing import Any

try:
    import torch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("to_torch needs PyTorch: install torch", name=error.name) from error


def _linear(weights: list[float], biases: list[float]) -> Any:
    layer = torch.nn.utils.skip_init(torch.nn.Linear, len(weights) // len(biases), len(biases))
    layer.load_state_dict({"weight": torch.tensor(weights).reshape(len(biases), -1), "bias": torch.tensor(biases)})
    return layer


class TorchPolicy(torch.nn.Module):  # type: ignore[misc]
    """From flattened observations, with any leading axes, to flat actions within their bounds.

    It draws from PyTorch's generator, also in `eval` mode. Actions of whole numbers alone have the type `int64`.
    """

    def __init__(self, weights: dict[str, Any], head: dict[str, Any], deterministic: bool, certified: bool) -> None:
        super().__init__()
        self.deterministic = deterministic
        self.certified = certified
        self.continuous = len(head["low"])
        # With the means first, even if there are none.
        self.widths = [self.continuous, *head["counts"]]
        layers = [part for layer in weights["layers"] for part in (torch.nn.Tanh(), _linear(*layer))]
        self.layers = torch.nn.Sequential(*layers[1:])
        self.log_std = torch.nn.Parameter(torch.tensor(weights["log_deviations"], dtype=torch.float32))
        clip = weights["clip"] or [(-torch.inf, torch.inf)] * len(weights["centre"])
        buffers = {
            "observation_low": [low for low, _ in clip],
            "observation_high": [high for _, high in clip],
            "centre": weights["centre"],
            "scale": weights["scale"],
            "action_centre": [centre for centre, _ in head["scaling"]],
            "action_radius": [radius for _, radius in head["scaling"]],
            "action_low": head["low"],
            "action_high": head["high"],
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.register_buffer("first_choices", torch.tensor(head["offsets"], dtype=torch.int64))
        self.requires_grad_(False)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        if observation.shape[-1] != self.centre.shape[0]:
            raise ValueError("the last axis is not that of a flattened observation")
        clipped = torch.clamp(observation.to(self.centre.dtype), self.observation_low, self.observation_high)
        outputs = torch.split(self.layers((clipped - self.centre) / self.scale), self.widths, -1)
        drawn = outputs[0] if self.deterministic else outputs[0] + self.log_std.exp() * torch.randn_like(outputs[0])
        entries = torch.clamp(drawn * self.action_radius + self.action_centre, self.action_low, self.action_high)
        if len(outputs) == 1:
            return entries
        whole = torch.stack([self._index(logits) for logits in outputs[1:]], -1) + self.first_choices
        return whole if self.continuous == 0 else torch.cat([entries, whole.to(entries.dtype)], -1)

    def _index(self, logits: torch.Tensor) -> torch.Tensor:
        if self.deterministic:
            return logits.argmax(-1)
        chances = logits.softmax(-1).reshape(-1, logits.shape[-1])
        return torch.multinomial(chances, 1).reshape(logits.shape[:-1])
