"""A Stable-Baselines3 model's actor as a network to train from. PyTorch is imported only once there is a model."""

import copy
import json
from typing import Any

import numpy as np

from . import _native
from ._errors import refuse
from ._policy import NetworkPolicy
from ._sb3_models import Normalizer, copied_network, model_and_normalizer
from ._spaces import flattener, shapes

_COMPARED_OBSERVATIONS = 16
_TOLERANCE = 1e-3
_CONVERTIBLE = "give a PPO, A2C or TRPO model of Linear and Tanh layers; certify takes this one as it is"


def _refused(name: str, layer: Any) -> Exception:
    return refuse(
        "initial_policy", f"its layer {name} is {type(layer).__name__}, which cannot be converted", _CONVERTIBLE
    )


def _require_flattening(network: Any, name: str) -> None:
    import torch
    from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor

    extractor = network.get_submodule(name)
    for inner, layer in extractor.named_modules(prefix=name):
        if type(layer) not in (FlattenExtractor, CombinedExtractor, torch.nn.ModuleDict, torch.nn.Flatten):
            raise _refused(inner, layer)


def _linear_layers(model: Any) -> list[Any]:
    """Those of the actor, which must have a Tanh after each but the last."""
    import torch
    from stable_baselines3.common.policies import ActorCriticPolicy

    network = model.policy
    for name in ("lstm_actor", "actor", "q_net"):
        if isinstance(part := getattr(network, name, None), torch.nn.Module):
            plain = (torch.nn.Linear, torch.nn.Tanh, torch.nn.Flatten)
            leaves = [it for it in part.named_modules(prefix=name) if not [*it[1].children()]]
            raise _refused(*next((it for it in leaves if not isinstance(it[1], plain)), (name, part)))
    if not isinstance(network, ActorCriticPolicy):
        raise _refused("policy", network)
    _require_flattening(network, "pi_features_extractor")
    hidden = getattr(network.mlp_extractor, "policy_net", None)
    if not isinstance(hidden, torch.nn.Sequential):
        raise _refused("mlp_extractor", network.mlp_extractor)
    layers = [
        *((f"mlp_extractor.policy_net.{at}", it) for at, it in enumerate(hidden)),
        ("action_net", network.action_net),
    ]
    for at, (name, layer) in enumerate(layers):
        if type(layer) is not (torch.nn.Tanh if at % 2 else torch.nn.Linear):
            raise _refused(name, layer)
    if network.use_sde:
        raise _refused("action_dist", network.action_dist)
    return [layer for _, layer in layers[::2]]


def _inputs(space: Any, normalizer: Normalizer) -> dict[str, Any]:
    """The centre, scale and clip of each number of a flattened observation."""
    from gymnasium import spaces

    centres, scales, reaches = [], [], []
    for key, part in space.spaces.items() if isinstance(space, spaces.Dict) else [(None, space)]:
        width = spaces.flatdim(part)
        centres.append(np.ravel(normalizer.means.get(key, np.zeros(width))))
        scales.append(np.ravel(normalizer.deviations.get(key, np.ones(width))))
        reaches.append(scales[-1] * (normalizer.clip if key in normalizer.means else np.inf))
    centre, scale, reach = (np.concatenate(it) for it in (centres, scales, reaches))
    widest = float(np.finfo(np.float32).max) / 4
    clip = np.clip(np.stack([centre - reach, centre + reach], 1), -widest, widest)
    return {"centre": centre.tolist(), "scale": scale.tolist(), "clip": clip.tolist() if normalizer.means else []}


def converted(source: Any) -> Any:
    """The model's actor as a native network, which draws as the model does."""
    from gymnasium import spaces

    model, normalizer = model_and_normalizer(source, "initial_policy")
    layers = []
    for layer in _linear_layers(model):
        biases = np.zeros(layer.out_features) if layer.bias is None else layer.bias.detach().cpu().numpy()
        layers.append((layer.weight.detach().cpu().numpy(), biases))
    if isinstance(model.action_space, spaces.MultiBinary):
        # A bit with the logit x is a choice with the logits 0 and x.
        weights, biases = (np.stack([0 * it, it], 1).reshape(-1, *it.shape[1:]) for it in layers[-1])
        layers[-1] = weights, biases
    numbers = _inputs(model.observation_space, normalizer)
    numbers["layers"] = [(weights.ravel().tolist(), biases.tolist()) for weights, biases in layers]
    numbers["log_deviations"] = model.policy.log_std.tolist() if isinstance(model.action_space, spaces.Box) else []
    network = _native.Network.converted(shapes(model.observation_space, model.action_space, "initial_policy"), numbers)
    _require_same(model, normalizer, network)
    return network


def _require_same(model: Any, normalizer: Normalizer, network: Any) -> None:
    """Compares what the last layers get, since a subclass or an image's scaling changes that without a layer."""
    import torch

    ours, theirs = NetworkPolicy(network.to_bytes()).to_torch(), copied_network(model)
    latents = []
    for last in (ours.layers[-1], theirs.action_net):
        last.register_forward_hook(lambda _, inputs, __: latents.append(inputs[0].ravel()))
    space, flatten = copy.deepcopy(model.observation_space), flattener(json.loads(network.layout())["observation"])
    space.seed(0)
    for observation in (space.sample() for _ in range(_COMPARED_OBSERVATIONS)):
        latents.clear()
        with torch.random.fork_rng(devices=[]):
            ours(torch.as_tensor(flatten(observation)))
            theirs.predict(normalizer(observation), deterministic=True)
        if len(latents) != 2 or not torch.allclose(*latents, atol=_TOLERANCE, rtol=_TOLERANCE):
            cause = "its layer pi_features_extractor changes the observations, as it does those of an image"
            raise refuse("initial_policy", cause, _CONVERTIBLE)
