"""A recipe cut down so that every stage runs for a moment. It checks an install or a new recipe, and learns nothing."""

from bfm_ros.train.recipe import Recipe, Vectors, changed


def shrink(recipe: Recipe) -> Recipe:
    """It starts from no checkpoint, and does without the clips if their folder is not there."""
    clips = recipe.clips if recipe.clips and recipe.clips.folder.is_dir() else None
    teacher = recipe.teacher
    if teacher:
        lessons = {name: changed(lesson, steps=350) for name, lesson in teacher.lessons.items()}
        teacher = changed(teacher, lessons=lessons, postures=teacher.postures[:1], epochs=5)
    rewards = dict(list(recipe.validation.rewards.items())[:2])
    brief = dict.fromkeys(("seconds", "clip_seconds", "rise_seconds"), 0.5)
    return changed(
        recipe,
        name=f"{recipe.name}-tiny",
        checkpoint=None,
        clips=clips and changed(clips, train=clips.train[:1], validation=clips.validation[:1]),
        teacher=teacher,
        patterns={name: changed(pattern, count=min(pattern.count, 8)) for name, pattern in recipe.patterns.items()},
        vectors=Vectors(
            righting=min(recipe.vectors.righting, 1),
            falls=2,
            recombined=8,
            awkward=min(8, recipe.vectors.awkward),
            buffer=1000,
            held=16,
            goals=16,
            blends=4,
            inferred=4,
            refined=2,
        ),
        ppo=changed(recipe.ppo, steps=384, robots=12, cuda_robots=12, horizon=8, layers=(16,)),
        forward_backward=recipe.forward_backward and changed(recipe.forward_backward, robots=8, steps=8, updates=20),
        utilities=recipe.utilities and changed(recipe.utilities, robots=16, steps=6, updates=20),
        validation=changed(recipe.validation, rewards=rewards, settle=0.2, falls=2, trials=2, every=10**9, **brief),
    )
