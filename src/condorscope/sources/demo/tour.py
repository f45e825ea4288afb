"""Where to look for each of the simulated pool's stories. No address changes as time goes on."""

from condorscope.model import pages
from condorscope.model.tour import TourStop
from condorscope.model.units.times import iso_time
from condorscope.sources.demo import story_times
from condorscope.sources.demo.machines import BLACK_HOLE
from condorscope.sources.demo.stories import CORRUPT_NODE, stories_of
from condorscope.sources.demo.story_times import HOUR
from condorscope.sources.demo.workloads import CHEM
from condorscope.sources.demo.world import SimulatedWorld


def tour_of(world: SimulatedWorld) -> tuple[TourStop, ...]:
    """Returns the tour, which is empty if the pool is too small to have every story."""
    hole = next((machine for machine in world.machines if machine.is_black_hole), None)
    if not (stories := stories_of(world)) or not hole or len(world.machines) < BLACK_HOLE + 2:
        return ()
    hung, rescue = stories.assembly.jobs[-1], stories.rescued_dag.dag_runs[-1].cluster
    stuck = stories.stuck_dag.first_cluster
    incident = world.origin + story_times.FILE_SERVER_FAILS.since
    since, until = (iso_time(incident + hours * HOUR) for hours in (-6, 6))
    return (
        TourStop(
            "A black hole",
            f"{hole.name} fails every job within seconds.",
            "/failures",
            "condorscope failures",
        ),
        TourStop(
            "A storage incident",
            "Several users' jobs failed together. See what they shared.",
            pages.with_query("/failures", since=since, until=until),
            f"condorscope failures --since {since} --until {until}",
        ),
        TourStop(
            "A hung job",
            "HTCondor calls it running, but it has stopped using its cores.",
            pages.job(hung.global_job_id),
            f"condorscope job {hung.job_id}",
        ),
        TourStop(
            "A rescued DAG",
            f"Its node {CORRUPT_NODE} failed three times. Read that node's logs.",
            pages.workflow(f"dag:{rescue.id}", rescue.schedd),
            f"condorscope dag {rescue.id}",
        ),
        TourStop(
            "A stuck DAG",
            "One of its nodes can never start. See why, and what to change.",
            pages.workflow(f"dag:{stuck.id}", stuck.schedd),
            f"condorscope why {stuck.id}",
        ),
        TourStop(
            "A wasteful user",
            f"The jobs of {CHEM.owner} hold {CHEM.cores} cores each, and use one.",
            pages.with_query("/waste", owner=CHEM.owner),
            "condorscope waste",
        ),
        TourStop(
            "The problem log",
            "It has what is wrong now, and what went wrong earlier in the week.",
            pages.problems(since=iso_time(world.origin - 7 * 24 * HOUR)),
            "condorscope problems --all",
        ),
        TourStop(
            "The past week",
            "Group the finished jobs by any attribute, and measure each group.",
            pages.with_query("/explore", by="Owner", since="7d"),
            "condorscope stats --by Owner --since 7d",
        ),
    )
