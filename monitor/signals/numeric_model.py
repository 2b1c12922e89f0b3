"""Grid-LOF over one set of numeric fields, fed a record at a time and worked in batches."""

from collections.abc import Iterable

from monitor.outliers.stream import StreamDetector

MIN_POINTS = 300
MAX_WAITING = 1024

Point = tuple[float, ...]


class NumericModel:
    """The model changes only at a refit, so a point's score can be worked out ahead."""

    def __init__(self, model: StreamDetector, learned: int = 0) -> None:
        self.model, self.learned = model, learned
        self._waiting: list[Point] = []
        self._excess: dict[Point, float] = {}

    def prepare(self, points: Iterable[Point]) -> None:
        """Score a batch together, which is many times quicker than one by one."""
        distinct = list(dict.fromkeys(points))
        scores = self.model.excess(distinct).tolist() if distinct else []
        self._excess = dict(zip(distinct, scores, strict=True))

    def excess(self, point: Point) -> float:
        """Above 1 when the point lies outside nearly all that were learned."""
        if self.learned < MIN_POINTS:
            return 0.0
        prepared = self._excess.get(point)
        return float(self.model.excess([point])[0]) if prepared is None else prepared

    def explain(self, point: Point) -> tuple[int, float]:
        """The column that makes the point odd, and its value in the ordinary points nearest."""
        column = int(self.model.blame([point])[0].argmax())
        return column, float(self.model.expected([point])[0][column])

    def learn(self, point: Point) -> None:
        self.learned += 1
        self._waiting.append(point)
        if len(self._waiting) >= MAX_WAITING:
            self._flush()

    def refit(self, decay: float) -> None:
        if self.learned >= MIN_POINTS:
            self._flush()
            self.model.refit(decay)
            self.prepare(self._excess)

    def snapshot(self) -> tuple[int, bytes]:
        self._flush()
        return self.learned, self.model.snapshot()

    def _flush(self) -> None:
        if self._waiting:
            self.model.learn(self._waiting)
            self._waiting = []
