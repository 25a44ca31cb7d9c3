"""A team as Lightning takes it: DDP, with a whole model in each process, or FSDP, with a share of it."""

from typing import Any

from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy, ModelParallelStrategy
from torch import nn

from geoformer.nn.block import Block
from geoformer.runtime.team import Team


def trainer_options(team: Team, is_sharded: bool) -> dict[str, Any]:
    """Given our own environment, Lightning does not take a SLURM or MPI job's other tasks for part of the team."""
    options = {"accelerator": team.device.type, "plugins": _Environment(team), "use_distributed_sampler": False}
    if not team.group:
        return options | {"devices": 1 if team.device.type == "cpu" else [team.device.index or 0]}
    strategy = (
        ModelParallelStrategy(team.size, 1, save_distributed_checkpoint=False)
        if is_sharded
        else DDPStrategy(find_unused_parameters=True)  # a batch may leave out some experts or heads
    )
    return options | {"devices": team.per_machine, "num_nodes": team.size // team.per_machine, "strategy": strategy}


def shard(network: nn.Module, mesh: Any) -> None:
    """Each block is gathered only while it runs, and the rest of each part of the network while that part does."""
    from torch.distributed.fsdp import fully_shard  # slow to import

    for parameter in network.parameters():
        parameter.data = parameter.data.contiguous()
    for module in (*(each for each in network.modules() if isinstance(each, Block)), *network.children()):
        fully_shard(module, mesh=mesh["data_parallel"])


class _Environment(LightningEnvironment):
    def __init__(self, team: Team) -> None:
        super().__init__()
        self._team = team

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self._team.rank % self._team.per_machine

    def node_rank(self) -> int:
        return self._team.rank // self._team.per_machine

    def teardown(self) -> None:
        """Lightning's deletes WORLD_SIZE, which a second training in this process needs."""
