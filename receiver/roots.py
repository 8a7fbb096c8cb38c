"""Which run each span of a trace belongs to. Nothing here knows the time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tracescore.core.conventions import ROOT_NAMES
from tracescore.core.selector import SpanSelector
from tracescore.core.span import Role, Span
from tracescore.core.trace_memory import TraceMemory


@dataclass(slots=True)
class Candidate:
    """A known root and the spans under it."""

    root: Span
    top: Span
    """The root's highest ancestor that has arrived."""
    orphaned: bool
    spans: list[Span] = field(default_factory=list)


@dataclass
class Partition:
    runs: list[Candidate] = field(default_factory=list)
    late: list[Span] = field(default_factory=list)
    unowned: list[Span] = field(default_factory=list)
    orphans: list[Span] = field(default_factory=list)
    """Spans whose parent should have come from the same process, and has not."""
    anchors: set[bytes] = field(default_factory=set)
    """Ids of spans between a local root and any agent."""
    lacked: set[bytes] = field(default_factory=set)
    """Further ids that a rootless run is now known to have lacked."""


@dataclass(slots=True)
class _Context:
    """What a span inherits from its parent."""

    members: list[Span]
    """The list that it joins: a run's, the late or the unowned."""
    top: Span
    anchored: bool = False
    """A local root is above it, with no root in between, so an agent span here starts a run."""
    loose_calls: list[Span] | None = None
    """Where model and tool calls outside any run are gathered, once their local root is known."""


def partition(
    spans: Mapping[bytes, Span], memory: TraceMemory, selectors: Sequence[SpanSelector], *, final: bool
) -> Partition:
    """Share out a trace's spans. With `final`, no more will come, so agent spans stop waiting for their ancestors."""
    tree = _Tree(spans, memory, final)
    roots = tree.declared_roots(selectors)
    found, loose = tree.walk(roots)
    enclosing = {tree.lowest_common(calls) for calls in loose if any(call.role is Role.MODEL for call in calls)}
    return tree.walk(roots | enclosing)[0] if enclosing else found


def can_be_root(span: Span) -> bool:
    return span.role is Role.AGENT and not has_named_root(span)


def has_named_root(span: Span) -> bool:
    """Whether the span's dialect always has a root of its own above it."""
    return bool(span.convention and span.convention.root_name)


class _Tree:
    def __init__(self, spans: Mapping[bytes, Span], memory: TraceMemory, final: bool) -> None:
        self._memory, self._final = memory, final
        self._lacked = _lacked_ancestors(spans, memory.lacked)
        self._gone = memory.closed | memory.lacked | self._lacked
        self._repeats = [spans[span_id] for span_id in self._gone & spans.keys()]
        self._spans = {key: span for key, span in spans.items() if key not in self._gone} if self._repeats else spans
        self._children: dict[bytes, list[Span]] = {}
        for span in self._spans.values():
            self._children.setdefault(span.parent_id, []).append(span)

    def declared_roots(self, selectors: Sequence[SpanSelector]) -> set[bytes]:
        """Roots that are known as soon as they arrive."""
        spans = self._spans.values()
        roots = {span.span_id for selector in selectors for span in spans if selector.matches(span)}
        for span in [span for span in spans if span.name in ROOT_NAMES]:
            convention = ROOT_NAMES[span.name]
            if any(kin.convention is convention for kin in (span, *self._children.get(span.span_id, ()))):
                span.convention, span.role = convention, Role.AGENT
                roots.add(span.span_id)
        return roots

    def walk(self, roots: set[bytes]) -> tuple[Partition, list[list[Span]]]:
        """The partition, and for each local root the calls under it that no run took."""
        found = Partition(late=list(self._repeats), lacked=self._lacked)
        loose: list[list[Span]] = []
        unvisited = dict(self._children)
        for parent_id in [key for key in unvisited if key not in self._spans]:
            for top in unvisited.pop(parent_id):
                self._descend(top, self._top_context(top, roots, found, loose), roots, unvisited, found, loose)
        # What is left hangs from a cycle of parents. A declared root in it still starts a run.
        for root in sorted((self._spans[key] for key in roots), key=lambda span: span.span_id) if unvisited else ():
            if root in unvisited.get(root.parent_id, ()):
                unvisited[root.parent_id] = [span for span in unvisited[root.parent_id] if span is not root]
                self._descend(root, _Context(found.unowned, root), roots, unvisited, found, loose)
        found.unowned += [span for siblings in unvisited.values() for span in siblings]
        return found, loose

    def lowest_common(self, calls: Iterable[Span]) -> bytes:
        """The id of the lowest span that is or contains all of `calls`."""
        first, *others = calls
        path = [first.span_id]
        while (parent_id := self._spans[path[-1]].parent_id) in self._spans:
            path.append(parent_id)
        height_of = {span_id: height for height, span_id in enumerate(path)}
        highest = 0
        for call in others:
            climbed, span_id = [], call.span_id
            while span_id not in height_of:
                climbed.append(span_id)
                span_id = self._spans[span_id].parent_id
            height_of.update(dict.fromkeys(climbed, height_of[span_id]))
            highest = max(highest, height_of[span_id])
        return path[highest]

    def _top_context(self, top: Span, roots: set[bytes], found: Partition, loose: list[list[Span]]) -> _Context:
        anchored = top.parent_id in self._memory.anchors
        if top.parent_id in self._gone:
            return _Context(found.late, top, anchored)
        if anchored or top.is_local_root:
            loose.append([])
            return _Context(found.unowned, top, True, loose[-1])
        if top.span_id not in roots:
            found.orphans.append(top)
        return _Context(found.unowned, top)

    def _descend(
        self,
        top: Span,
        context: _Context,
        roots: set[bytes],
        unvisited: dict[bytes, list[Span]],
        found: Partition,
        loose: list[list[Span]],
    ) -> None:
        pending = [([top], context)]
        while pending:
            siblings, inherited = pending.pop()
            for span in siblings:
                context = inherited
                if span.span_id in roots or span.role is Role.AGENT or span.is_local_root:
                    context = self._enter(span, inherited, span.span_id in roots, found, loose)
                context.members.append(span)
                if context.anchored:
                    found.anchors.add(span.span_id)
                if context.loose_calls is not None and span.role in (Role.MODEL, Role.TOOL):
                    context.loose_calls.append(span)
                if children := unvisited.pop(span.span_id, None):
                    pending.append((children, context))

    def _enter(
        self, span: Span, outer: _Context, declared: bool, found: Partition, loose: list[list[Span]]
    ) -> _Context:
        """The context under a span that may start a run or a process."""
        anchored = outer.anchored or span.is_local_root
        given_up = self._final and outer.members is found.unowned
        if declared or (can_be_root(span) and (anchored or given_up)):
            found.runs.append(run := Candidate(span, outer.top, orphaned=not declared and not anchored))
            return _Context(run.spans, outer.top)
        if not span.is_local_root:
            return outer
        # Calls with no agent above them stay with the caller's side, unless that side will never be known.
        if given_up and outer.loose_calls is None:
            loose.append([])
            return _Context(outer.members, outer.top, True, loose[-1])
        return _Context(outer.members, outer.top, True, outer.loose_calls)


def _lacked_ancestors(spans: Mapping[bytes, Span], lacked: set[bytes]) -> set[bytes]:
    """When a lacked span turns up and is not its run's root, that run lacked the span's parent too."""
    further: set[bytes] = set()
    pending = list(lacked & spans.keys())
    while pending:
        span = spans.get(pending.pop())
        if span is None or span.is_local_root or can_be_root(span) or span.name in ROOT_NAMES:
            continue
        if span.parent_id not in further:
            further.add(span.parent_id)
            pending.append(span.parent_id)
    return further
