"""Every setting of a training run, by name. A bundle's provenance records the one that made it."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Randomisation:
    """How simulated robots differ. Each is the half-width of a uniform draw, unless it says otherwise."""

    link_mass: float = 0.1  # as a part of each link's
    torso_mass: tuple[float, float] = (-1.5, 3.0)  # kg added, least and most
    torso_centre: float = 0.025  # m
    payload: float = 1.3  # kg, the most in each hand
    armature: float = 0.5  # as a part
    stiffness: float = 0.15  # as a part
    damping: float = 0.25  # as a part
    friction: float = 0.5  # about 0.9
    floor_softness: float = 0.008  # s, about a time constant of 0.018
    radius: float = 0.012  # m, of each collision shape
    hand_length: float = 0.025  # m
    delay: float = 0.01  # s, about `mean_delay`
    mean_delay: float = 0.01  # s
    slope: float = 0.1  # rad, the most
    imu_bias: float = 0.06  # rad, the most
    small_imu_bias: float = 0.012  # rad, which every robot has
    rough_share: float = 0.2  # the share of robots with a payload, of episodes on a slope, and of those with a bias
    encoder_bias: float = 0.01  # rad
    encoder_noise: float = 0.003  # rad
    speed_noise: float = 0.4  # rad/s
    attitude_noise: float = 0.005  # rad
    gyro_noise: float = 0.08  # rad/s


@dataclass(frozen=True)
class Ppo:
    """One network's reinforcement learning."""

    steps: int  # control steps, over all robots
    robots: int = 512
    hidden: tuple[int, ...] = (256, 128, 128)  # the actor's layers
    critic_hidden: tuple[int, ...] = (256, 128)
    horizon: int = 16  # steps of each robot in a batch
    epochs: int = 4
    minibatches: int = 4
    gamma: float = 0.98
    gae_lambda: float = 0.93
    clip: float = 0.2
    target_kl: float = 0.04  # for each batch; the learning rate follows it
    entropy: float = 0.003
    first_noise: float = 0.4  # the standard deviation of each action at the start


# Each term is from 0 to 1 where its weight is positive, and a cost where it is negative. `rl/*_env.py` define them.
UPRIGHT_REWARDS = {
    "speed": 0.5,
    "exact_speed": 1.3,
    "speed_slope": 0.5,
    "mean_speed": 0.8,
    "turn": 0.4,
    "exact_turn": 0.8,
    "mean_turn": 0.3,
    "height": 0.6,
    "tilt": 0.5,
    "spacing": 0.5,
    "legs": 0.4,
    "balance": 0.4,
    "foot_yaw": 0.2,
    "foot_height": 0.3,
    "flat_soles": 0.3,
    "action_rate": -0.04,
    "action": -0.004,
    "bracing": -0.03,
    "slip": -0.6,
    "shuffle": -0.3,
    "sway": -0.03,
    "torque": -1e-5,
    "overspeed": -0.02,
}
AGILE_REWARDS = {
    "speed": 0.4,
    "turn": 0.3,
    "height": 0.6,
    "tilt": 0.6,
    "spacing": 0.5,
    "legs": 0.4,
    "balance": 1.0,
    "foot_yaw": 0.15,
    "foot_height": 0.5,
    "flat_soles": 0.5,
    "action_rate": -0.03,
    "action": -0.004,
    "slip": -0.4,
    "sway": -0.03,
    "overspeed": -0.02,
}
FLOOR_REWARDS = {
    "joints": 0.8,
    "gravity": 1.0,
    "height": 1.0,
    "head": 0.6,
    "velocity": 0.6,
    "gyro": 0.5,
    "balance": 0.6,
    "feet": 0.5,
    "action_rate": -0.03,
    "action": -0.004,
    "overspeed": -0.06,
    "head_strike": -2.0,
    "torque": -0.05,
}


@dataclass(frozen=True)
class Config:
    """A whole run."""

    name: str
    upright: Ppo
    agile: Ppo
    floor: Ppo
    search_generations: int  # of CMA-ES, for each pose on the way to the floor
    search_population: int
    rollouts: int  # commands that are held in simulation
    rollout_robots: int  # that hold them, and that give GDSF its trajectories
    hold_time: float  # s for which each is held once it is reached
    dataset_states: int  # made from the rollouts, for the successor model to learn from
    buffer_states: int  # of those, in the bundle
    successor_steps: int
    z_dim: int
    outcome_steps: int  # of 0.2 s, for each of GDSF's robots
    gdsf_steps: int
    seed: int = 0
    randomisation: Randomisation = Randomisation()
    upright_rewards: dict[str, float] = field(default_factory=UPRIGHT_REWARDS.copy)
    agile_rewards: dict[str, float] = field(default_factory=AGILE_REWARDS.copy)
    floor_rewards: dict[str, float] = field(default_factory=FLOOR_REWARDS.copy)

    @property
    def networks(self) -> dict[str, Ppo]:
        """The controller's networks, in the order in which they are trained."""
        return {"upright": self.upright, "agile": self.agile, "floor": self.floor}

    def with_steps(self, upright: int | None, agile: int | None, floor: int | None) -> "Config":
        """The same, with these numbers of steps where they are given."""
        return replace(
            self,
            upright=replace(self.upright, steps=upright or self.upright.steps),
            agile=replace(self.agile, steps=agile or self.agile.steps),
            floor=replace(self.floor, steps=floor or self.floor.steps),
        )


FULL = Config(
    name="full",
    upright=Ppo(steps=60_000_000, entropy=0.0015),
    agile=Ppo(steps=10_000_000, robots=384, hidden=(128, 128), critic_hidden=(128, 128), first_noise=0.2),
    floor=Ppo(steps=10_000_000, robots=384, hidden=(256, 128), first_noise=0.3, entropy=0.002),
    search_generations=18,
    search_population=20,
    rollouts=8000,
    rollout_robots=256,
    hold_time=1.2,
    dataset_states=150_000,
    buffer_states=50_000,
    successor_steps=40_000,
    z_dim=256,
    outcome_steps=200,
    gdsf_steps=10_000,
)
TINY = Config(
    name="tiny",
    upright=replace(FULL.upright, steps=1500, robots=32),
    agile=replace(FULL.agile, steps=100, robots=8),
    floor=replace(FULL.floor, steps=300, robots=8),
    search_generations=1,
    search_population=4,
    rollouts=60,
    rollout_robots=32,
    hold_time=0.1,
    dataset_states=1000,
    buffer_states=256,
    successor_steps=30,
    z_dim=16,
    outcome_steps=12,
    gdsf_steps=30,
)
