"""python -m tests.benchmarks [--runs N] [NAME ...]: prints each figure's median and range over the runs."""

import argparse
import statistics

from tests.benchmarks import (
    agents,
    client,
    cluster,
    containment,
    debugging,
    determinism,
    folder,
    hardship,
    links,
    lockstep,
    lossy,
    packing,
    paths,
    physics,
    replay,
    riding,
    scale,
    server,
)
from tests.benchmarks.saving import chaos, costs, outages

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        server.ticks,
        server.swarm_1k,
        server.swarm_1k_alone,
        server.swarm_1k_portable,
        server.swarm_10k,
        server.kill,
        server.verify,
        replay.hour,
        debugging.bookmarks,
        debugging.why,
        agents.environments,
        agents.parquet,
        lockstep.lockstep,
        physics.crates,
        riding.riders,
        determinism.scalars,
        determinism.pairs,
        paths.flow_field,
        determinism.check,
        folder.many_files,
        hardship.kills,
        hardship.hostile,
        hardship.soak,
        hardship.faults,
        links.large_world,
        links.narrow_link,
        scale.bodies,
        scale.crowd,
        scale.storm,
        scale.churn,
        scale.attribute,
        cluster.drain,
        cluster.failover,
        containment.bad_rooms,
        containment.outside_kills,
        containment.rollback,
        containment.rollback_cluster,
        containment.rollback_cluster_untried,
        chaos.chaos_sqlite,
        chaos.chaos_cluster,
        outages.outage_locked,
        outages.outage_stopped,
        outages.outage_frozen,
        costs.saving_cpu,
        costs.million_sqlite,
        costs.million_postgres,
        client.speed,
        client.pacing,
        client.swarm_frame,
        client.feel_virtual,
        client.feel_sockets,
        packing.packed,
        lossy.loss,
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--runs", type=int, default=1)
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(BENCHMARKS):
    parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")

for name in arguments.names or BENCHMARKS:
    runs = [BENCHMARKS[name]() for _ in range(arguments.runs)]
    print(name)
    for figure in runs[0]:
        values = [run[figure] for run in runs]
        spread = f"  ({min(values):.4g} to {max(values):.4g})" if len(runs) > 1 else ""
        print(f"  {figure}: {statistics.median(values):.5g}{spread}", flush=True)
