"""What the actor learns from: motions, held behaviours, task vectors and a teacher's actions."""
