"""Rebuilds the shipped `people` model. Run it again to carry on from its checkpoint."""

from pathlib import Path

import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

from headcount.camera.people.training.fitting import Schedule, fit
from headcount.camera.people.training.network import Network
from recipes.common import parser
from recipes.people_sets import load_splits

TRUNK = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

# VOC is small, but only it shows animals, vehicles and furniture with nobody near.
SCHEDULE = Schedule(
    steps=10200,
    decay_steps=9600,
    peak_rate=1.5e-3,
    shares={"web": 0.56, "voc": 0.32, "dim": 0.05, "fallen": 0.05, "thermal": 0.02},
)

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--checkpoint", type=Path, default=Path("build/people.safetensors"))
    arguments = options.parse_args()
    training, validation, _ = load_splits(arguments.sets)
    arguments.checkpoint.parent.mkdir(exist_ok=True)
    torch.manual_seed(0)
    network = Network()
    weights = safetensors.torch.load_file(hf_hub_download(TRUNK, "model.safetensors"))
    network.trunk.load_timm_weights(weights)
    network = fit(network, training, SCHEDULE, arguments.checkpoint)
