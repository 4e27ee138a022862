"""The z-conditioned actor: the command whose successor features best serve a task vector. It sees z and nothing else.

A command's cost is log(1 - cos(F, z)), plus small fees: for each number that leaves rest, for any kind but standing,
and for likely trouble. So whatever a task does not care about stays at rest. The logarithm makes the fees count for
little where z can be met exactly, as a goal's can.

The search guesses a command of each kind, keeps the best, tries other values for each number and whole poses for each
arm, chooses the kind again, and refines by Gauss-Newton steps. Its steps are fixed, so it exports as one ONNX graph.
"""

import torch
from torch import Tensor, nn

from bfm_ros.train.tensors import as_tensor, clamp
from recipes.g1.controller import commands
from recipes.g1.controller.commands import NUMBERS, SIZE, Kind
from recipes.g1.features.successor import Successor

EXACT = 0.004  # the 1 - cos under which a match counts as exact
REST_FEE = 0.006  # for each number
VELOCITY_FEE = 0.001  # in its place, since walking has a fee of its own
REST_ZONE = 0.1  # the part of a number's range over which that builds up
TROUBLE_FEE = 0.15
KIND_FEES = {
    Kind.STAND: 0.0,
    Kind.WALK: 0.02,
    Kind.LEFT_FOOT_UP: 0.04,
    Kind.RIGHT_FOOT_UP: 0.04,
    Kind.RUN: 0.04,
    Kind.JUMP: 0.08,
    Kind.KNEEL: 0.08,
    Kind.ALL_FOURS: 0.1,
    Kind.LIE_ON_FRONT: 0.1,
    Kind.SIT: 0.08,
    Kind.LIE_ON_BACK: 0.1,
}
_FORBIDDEN = 100.0  # the cost of a kind that needs `allow_floor`, without it
_ARM_POSES = 64
_EXAMPLES = 96  # postures of each kind, of which the nearest is one more guess
_FINALISTS = 4  # kinds that are refined before one is chosen
_NEWTON_STEPS = 2  # for each of those
_SOLVER_STEPS = 8  # of conjugate gradients, in each
_PROBE = 0.004  # of each number's range, for derivatives
_DAMPING = 1.0  # of a Gauss-Newton step, in the same units
_READOUT_SAMPLES = 8000  # of each kind
_READOUT_RIDGE = 2e-4
_GUESSES = torch.tensor([[0.0], [0.5], [1.0]])  # how far each goes from rest toward the readout
_GRID = torch.linspace(0.05, 0.95, 6)
_STEP_LENGTHS = torch.tensor([[0.0], [0.3], [0.6], [1.0], [1.7], [3.0], [6.0]])
_MOVES_AT_ONCE = [1, 2, 3, 5, 8, 12, NUMBERS]

_REST = as_tensor(commands.REST)
_LOW = as_tensor(commands.LOW)
_HIGH = as_tensor(commands.HIGH)
_RANGE = as_tensor(commands.HIGH.max(0) - commands.LOW.min(0))
_FEES = as_tensor([VELOCITY_FEE if index < commands.VELOCITY.stop else REST_FEE for index in range(NUMBERS)])
_KIND_FEES = as_tensor([KIND_FEES[kind] for kind in Kind])
_NEEDS_FLOOR = as_tensor([kind >= Kind.RUN for kind in Kind])
_POSE = as_tensor([commands.POSE.start <= index < commands.POSE.stop for index in range(SIZE)])
_EACH_KIND = torch.eye(len(Kind))[:, None]
_EACH_NUMBER = torch.eye(NUMBERS, SIZE)


class Actor(nn.Module):
    """`achieved` (samples, commands.SIZE) are commands that the robot has held."""

    def __init__(self, successor: Successor, achieved: Tensor) -> None:
        super().__init__()
        self.successor = successor
        by_kind = [achieved[achieved[:, NUMBERS + kind] > 0][:_READOUT_SAMPLES] for kind in Kind]
        self.readout = torch.cat([self._fit_readout(held) for held in by_kind], 1)
        self.examples = torch.cat([self._pick_examples(held, kind) for held, kind in zip(by_kind, Kind, strict=True)])
        self.example_features = self._unit_features(self.examples).T
        self.arms = []  # for each: the mask of the other numbers, and a library of poses
        for arm in (commands.LEFT_ARM, commands.RIGHT_ARM):
            mask = torch.zeros(SIZE)
            mask[arm.start : arm.start + 4] = 1  # the wrist barely moves the hand, so single moves find it
            poses = torch.cat([as_tensor(commands.STAND)[None], achieved[:4000]]) * mask
            self.arms.append((1 - mask, poses[_spread_out(poses, _ARM_POSES)]))

    def forward(self, z: Tensor, allow_floor: Tensor) -> Tensor:
        """Commands (batch, SIZE) for task vectors (batch, z_dim) of any length. `allow_floor` is (batch, 1)."""
        z = nn.functional.normalize(z, dim=1)
        barred = _FORBIDDEN * _NEEDS_FLOOR * (allow_floor <= 0)
        guesses = self._guess(z)
        best_guesses, cost = self._best_of_each_kind(guesses, z)
        command = self._search(_take(best_guesses, (cost + barred).argmin(1)), z)

        # Only now can the kinds be told apart: until the arms fit, their mismatch drowns that of the legs.
        command = self._search(self._choose_kind(command, guesses, barred, z), z)
        command = self._newton_step(command, z)[0]
        return self._try_values(command, command[:, :NUMBERS, None], z)

    def _fit_readout(self, achieved: Tensor) -> Tensor:
        """(z_dim + 1, NUMBERS): a linear guess at a command's offset from rest, from its unit features and a 1."""
        inputs = nn.functional.pad(self._unit_features(achieved), (0, 1), value=1.0)
        ridge = _READOUT_RIDGE * (1 + len(inputs)) * torch.eye(inputs.shape[1])
        return torch.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ (achieved[:, :NUMBERS] - _REST))

    def _pick_examples(self, achieved: Tensor, kind: Kind) -> Tensor:
        """(_EXAMPLES, SIZE): unlike postures of one kind, with the arms at rest. A linear guess misses the extremes."""
        at_rest = torch.cat([_REST, _EACH_KIND[kind, 0]])[None]
        postures = commands.feasible(torch.cat([at_rest, achieved]))
        postures[:, commands.ARMS] = _REST[commands.ARMS]
        return postures[_spread_out(self._unit_features(postures), _EXAMPLES)]

    def _unit_features(self, command: Tensor) -> Tensor:
        return nn.functional.normalize(self.successor(command)[0], dim=1)

    def _guess(self, z: Tensor) -> Tensor:
        """(batch, kinds, guesses, SIZE): a few commands of each kind."""
        offsets = (torch.cat([z, 0 * z[:, :1] + 1], 1) @ self.readout).reshape(-1, len(Kind), 1, NUMBERS)
        numbers = _REST + _GUESSES * offsets
        linear = torch.cat([numbers, 0 * numbers[..., :1] + _EACH_KIND], 3)
        nearest = (z @ self.example_features).reshape(-1, len(Kind), _EXAMPLES).argmax(2)
        examples = self.examples[nearest + _EXAMPLES * torch.arange(len(Kind))]
        return torch.cat([linear, examples[:, :, None]], 2)

    def _best_of_each_kind(self, candidates: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """Commands (batch, kinds, SIZE) and their cost (batch, kinds), of `candidates` (batch, kinds, n, SIZE)."""
        best, cost = self._best(candidates.flatten(0, 1), _repeat(z, len(Kind)))
        return best.reshape(-1, len(Kind), SIZE), cost.reshape(-1, len(Kind))

    def _search(self, command: Tensor, z: Tensor) -> Tensor:
        """A better command of the same kind, which may be far from this one."""
        kind = command[:, commands.KIND]
        low = (kind @ _LOW)[..., None]
        high = (kind @ _HIGH)[..., None]
        command = self._try_values(command, low + (high - low) * _GRID, z)
        for others, poses in self.arms:
            command = self._best(torch.cat([command[:, None], command[:, None] * others + poses], 1), z)[0]
        return self._newton_step(command, z)[0]

    def _choose_kind(self, command: Tensor, guesses: Tensor, barred: Tensor, z: Tensor) -> Tensor:
        """The best command of any kind that is not `barred`, from `guesses` with the waist and arms of `command`."""
        fitted = command[:, None, None]
        as_each_kind = torch.cat([fitted[..., :NUMBERS] + 0 * _EACH_KIND[..., :1], guesses[:, :, :1, NUMBERS:]], 3)
        candidates = torch.cat([guesses + _POSE * (fitted - guesses), as_each_kind], 2)
        candidates, _, cost = self._evaluate(candidates.flatten(1, 2), z)
        order = (cost + (candidates[..., commands.KIND] * barred[:, None]).sum(2)).topk(_FINALISTS, largest=False)[1]
        finalists = candidates.gather(1, order[..., None].expand(-1, -1, SIZE)).flatten(0, 1)
        for _ in range(_NEWTON_STEPS):
            finalists, cost = self._newton_step(finalists, _repeat(z, _FINALISTS))
        return _take(finalists.reshape(-1, _FINALISTS, SIZE), cost.reshape(-1, _FINALISTS).argmin(1))

    def _try_values(self, command: Tensor, values: Tensor, z: Tensor) -> Tensor:
        """Finds each number's best of `values` (batch, NUMBERS, n) and rest, then moves as many numbers as helps."""
        numbers = command[:, :NUMBERS, None]
        moves = torch.cat([values, _REST[:, None] + 0 * numbers], 2) - numbers
        singles = command[:, None, None] + moves[..., None] * _EACH_NUMBER[:, None]
        cost, choice = self._evaluate(singles.flatten(1, 2), z)[2].reshape(moves.shape).min(2)
        bars = cost.topk(NUMBERS, largest=False)[0][:, [count - 1 for count in _MOVES_AT_ONCE]]
        together = (
            moves.gather(2, choice[..., None]).transpose(1, 2) * (cost[:, None] <= bars[..., None])
        ) @ _EACH_NUMBER
        return self._best(torch.cat([command[:, None], command[:, None] + together], 1), z)[0]

    def _newton_step(self, command: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """One Gauss-Newton step toward F = z, with both at unit length, and a line search. Also returns the cost."""
        kind = command[:, commands.KIND]
        numbers = command[:, :NUMBERS]
        # Each derivative is taken toward the middle of the number's range, where there is room.
        direction = torch.where(2 * numbers < kind @ (_LOW + _HIGH), 1.0, -1.0)
        probes = command[:, None] + (direction * _PROBE * _RANGE)[..., None] * _EACH_NUMBER
        features = self._evaluate(torch.cat([command[:, None], probes], 1), z)[1]
        jacobian = (features[:, 1:] - features[:, :1]) * (direction / _PROBE)[..., None]
        gradient = (jacobian * (z[:, None] - features[:, :1])).sum(2)
        nudged = numbers + gradient.sign() * _PROBE * _RANGE
        is_free = clamp(nudged, kind @ _LOW, kind @ _HIGH) != numbers
        jacobian = jacobian * is_free[..., None]
        curvature = jacobian @ jacobian.transpose(1, 2) + _DAMPING * torch.eye(NUMBERS)
        step = (solve(curvature, gradient * is_free) * _RANGE) @ _EACH_NUMBER
        return self._best(command[:, None] + _STEP_LENGTHS * step[:, None], z)

    def _best(self, candidates: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """The cheapest of each row of `candidates` (batch, n, SIZE), made feasible, and its cost."""
        candidates, _, cost = self._evaluate(candidates, z)
        lowest, best = cost.min(1)
        return _take(candidates, best), lowest

    def _evaluate(self, candidates: Tensor, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Feasible `candidates` (batch, n, SIZE), their unit features (batch, n, z_dim) and their cost (batch, n)."""
        count = int(candidates.shape[1])
        feasible = commands.feasible(candidates.reshape(-1, SIZE))
        features, trouble = self.successor(feasible)
        features = (features / features.norm(dim=1, keepdim=True)).reshape(-1, count, int(z.shape[1]))
        away = 1 - (-(feasible[:, :NUMBERS] - _REST).abs() / (REST_ZONE * _RANGE)).exp()
        fees = away @ _FEES + feasible[:, commands.KIND] @ _KIND_FEES + TROUBLE_FEE * trouble
        mismatch = (1 + EXACT - (features @ z[..., None])[..., 0]).log()
        return feasible.reshape(-1, count, SIZE), features, mismatch + fees.reshape(-1, count)


def solve(matrix: Tensor, vector: Tensor) -> Tensor:
    """About the x (batch, n) with matrix x = vector, by preconditioned conjugate gradients. ONNX has no solver."""
    scale = (matrix * torch.eye(NUMBERS)).sum(2, keepdim=True).rsqrt()
    matrix = scale * matrix * scale.transpose(1, 2)
    residual = scale * vector[..., None]
    direction = residual
    solution = 0 * residual
    size = residual.square().sum(1, keepdim=True) + 1e-12
    for _ in range(_SOLVER_STEPS):
        pushed = matrix @ direction
        length = size / ((direction * pushed).sum(1, keepdim=True) + 1e-9)
        solution = solution + length * direction
        residual = residual - length * pushed
        old_size = size
        size = residual.square().sum(1, keepdim=True) + 1e-12
        direction = residual + size / old_size * direction
    return (scale * solution)[..., 0]


def _repeat(rows: Tensor, count: int) -> Tensor:
    """Each of `rows`, `count` times in turn."""
    return (rows[:, None] + torch.zeros(count, 1)).flatten(0, 1)


def _take(candidates: Tensor, index: Tensor) -> Tensor:
    """One of each row of `candidates` (batch, n, SIZE)."""
    return candidates.gather(1, index[:, None, None].expand(-1, 1, SIZE))[:, 0]


def _spread_out(points: Tensor, count: int) -> list[int]:
    """The indices of the first point, and then again and again of the one farthest from all those chosen."""
    chosen = [0]
    distance = torch.full((len(points),), torch.inf)
    for _ in range(count - 1):
        distance = torch.minimum(distance, (points - points[chosen[-1]]).square().sum(1))
        chosen.append(int(distance.argmax()))
    return chosen
