"""Reports a blind spot that may decide a run, unless the user has said that it does nothing."""

from twin.run import Doubt
from twin.world import World


def doubt_unless_inert(
    world: World,
    name: str,
    subject: str | None,
    summary: str,
    remedy: str,
    *,
    excuses: bool = False,
) -> None:
    """`name` is what `assumeInert` calls the blind spot, and `remedy` has `{}` for that line."""
    if name in world.config.assume_inert:
        world.history.assume(f"{name} changes nothing, as `assumeInert` says", subject)
    else:
        remedy = remedy.replace("{}", f"add `assumeInert: [{name}]` to the profile")
        world.history.doubt(Doubt("blind-spot", subject, summary, remedy, excuses))
