from collections.abc import Callable

hooks: list[Callable[..., None]] = []
register_optimizer_step_post_hook = hooks.append


def step() -> None:
    for hook in hooks:
        hook(None, (), {})
