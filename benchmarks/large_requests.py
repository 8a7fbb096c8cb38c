"""Peak memory when many requests near the size limit come at once, each on its own connection."""

import operator
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import yaml
from cost import CONTENT_BYTES, TOOLS
from figures import Figure
from pydantic import ByteSize, TypeAdapter
from rig import serving
from senders import over_grpc, over_http
from usage import MIB
from workloads import as_protobuf, copies, interleaved

from support.systems import REPOSITORY

SENDERS_A_PROTOCOL, RUNS_A_REQUEST = 8, 630


def all_at_once() -> Iterator[Figure]:
    with serving() as rig:
        senders = [over_grpc(rig.service.grpc) for _ in range(SENDERS_A_PROTOCOL)]
        senders += [over_http(rig.service.http) for _ in range(SENDERS_A_PROTOCOL)]
        runs = rig.scorecard.expecting(copies(tools=TOOLS, content_bytes=CONTENT_BYTES))
        bodies = [as_protobuf(list(interleaved(islice(runs, RUNS_A_REQUEST)))) for _ in senders]
        with ThreadPoolExecutor(len(senders)) as threads:
            retries = sum(threads.map(operator.call, senders, bodies))
        rig.wait_for_scores()
        peak, after = rig.usage.peak_mib(), rig.usage.memory_mib()
    what = f"Peak memory, {len(bodies)} requests of {len(bodies[0]) / MIB:.0f} MiB at once over gRPC and HTTP"
    yield Figure(what, peak, "MiB", _chart_limit_mib(), f"{retries} retries, {after:.0f} MiB afterwards")


def _chart_limit_mib() -> float:
    """Past the Helm chart's memory limit, the pod would be killed."""
    values = yaml.safe_load((REPOSITORY / "deploy" / "helm" / "tracescore" / "values.yaml").read_text())
    return TypeAdapter(ByteSize).validate_python(values["resources"]["limits"]["memory"] + "B") / MIB
