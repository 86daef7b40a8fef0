"""The raw telemetry of a world, and checks of what is said about it. Nothing here uses firstfault's pipeline."""

import json
import re
import sys
from collections import Counter, defaultdict
from datetime import datetime
from html import unescape
from pathlib import Path

import numpy as np
import pytest

from firstfault.simulation.world import EPOCH
from telemetry import MESSAGES, SERVER

sys.path.insert(0, str(Path(__file__).parent.parent / "simulation"))
from emitted import pairs, seconds

TICK = 10
_DOUBTED = 2
"""Just after a restart, an error line is not counted if its span ends in the next tick."""
_COUNT, _TIME = r"(\d[\d,]*)", r"([\d.,]+ m?s)"


def moment(text):
    return datetime.fromisoformat(text).timestamp() - EPOCH


def _value(text):
    number, _, unit = text.replace(",", "").partition(" ")
    return float(number) / (1000 if unit == "ms" else 1)


def _is_rounded(text, true):
    """Figures have two digits."""
    return _value(text) == pytest.approx(true, rel=0.051)


class Ledger:
    def __init__(self, exports):
        requests, self.lines, self.spans = defaultdict(list), defaultdict(list), {}
        self.checked = Counter()
        """How many figures of each sort were compared."""
        for export in (each for each in exports if each.signal != "metrics"):
            message = MESSAGES[export.signal].FromString(export.data)
            for group in message.resource_logs if export.signal == "logs" else ():
                pod = pairs(group.resource.attributes)["k8s.pod.name"]
                self.lines[pod] += [
                    (seconds(each.time_unix_nano), each.body.string_value) for each in group.scope_logs[0].log_records
                ]
            for group in message.resource_spans if export.signal == "traces" else ():
                resource = pairs(group.resource.attributes)
                for span in (each for each in group.scope_spans[0].spans if each.kind == SERVER):
                    end = seconds(span.end_time_unix_nano)
                    row = end, end - seconds(span.start_time_unix_nano), span.status.code == 2
                    self.spans[span.trace_id.hex(), span.span_id.hex()] = row
                    for who in (resource["service.name"], resource["k8s.pod.name"]):
                        requests[who].append(row)
        self._usual_line = {pod: lines[0][1][:8] for pod, lines in self.lines.items()}
        self._requests = {who: np.array(rows).T for who, rows in requests.items()}

    def requests(self, who, since, until):
        """The end, the duration and the failure of each request to a service or a pod."""
        rows = self._requests[who]
        return rows[:, (rows[0] >= since) & (rows[0] < until)]

    def _check_share(self, ends, is_bad, bad, total, share=None):
        """A total holds every tick that had a bad request, and may leave out the pauses between those."""
        ticks = ends // TICK
        # One or two in the very last tick are not yet known to be anything but strays.
        strays = is_bad[ticks == ticks.max()].sum()
        assert _value(bad) in (is_bad.sum(), is_bad.sum() - strays * (strays <= 2))
        is_bad = is_bad * (ticks < ticks.max()) if _value(bad) < is_bad.sum() else is_bad
        troubled = np.unique(ticks[is_bad > 0])
        near = np.isin(ticks, [each + step for each in troubled for step in range(7)])
        assert np.isin(ticks, troubled).sum() <= _value(total) <= near.sum()
        assert share is None or _is_rounded(share, 100 * _value(bad) / _value(total))
        self.checked["share"] += 1

    def check_impact(self, line, since, until):
        ends, times, failed = self.requests(line.split()[0], since, until)
        if found := re.search(rf"{_COUNT} of {_COUNT} requests failed \(([\d.]+)%; usual 0%\)$", line):
            self._check_share(ends, failed, *found.groups())
        elif found := re.search(r"errors ([\d.]+)% \(usual 0%\)$", line):
            assert _is_rounded(found[1], 100 * failed.mean())
        elif found := re.search(rf": p95 {_TIME} ", line):
            assert np.quantile(times, 0.85) / 1.3 < _value(found[1]) < 1.3 * times.max()
        else:
            found = re.search(rf"{_COUNT} of {_COUNT} requests took over {_TIME}, p95 {_TIME} \(usual {_TIME}\)$", line)
            assert found, line
            slow, total, bar, p95, usual = map(_value, found.groups())
            assert 0.9 * (times > 1.05 * bar).sum() - 3 <= slow <= min((times > 0.95 * bar).sum(), total)
            assert total <= len(times)
            assert bar / 2 < p95 < 1.3 * times.max()
            assert usual == pytest.approx(np.quantile(self.requests(line.split()[0], 0, 280)[1], 0.95), rel=0.3)
            self.checked["slow"] += 1

    def logged(self, pod, text, since, until):
        return [time for time, line in self.lines[pod] if since <= time < until and text in line]

    def check_reason(self, pod, text, since, until):
        if found := re.search(rf"fails\b.* {_COUNT} of {_COUNT} requests \(([\d.]+)%; usual 0%\)", text):
            ends, _, failed = self.requests(pod, since, until)
            self._check_share(ends, failed, *found.groups())
            assert ends[failed > 0].min() < since + TICK
        elif found := re.search(rf'new error log, {_COUNT} times: "(.*?) <\*>"', text):
            times = self.logged(pod, found[2], since, until)
            assert 0 <= len(times) - _value(found[1]) <= _DOUBTED
            assert min(times) // TICK == since // TICK
            self.checked["log"] += 1
        elif found := re.search(rf'(?:logs|"(.*?) <\*>")(?: less often)?: {_COUNT} of {_COUNT} requests', text):
            lines, requests = (
                self.logged(pod, found[1] or self._usual_line[pod], since, until),
                self.requests(pod, since, until),
            )
            # A request and its line can fall on the two sides of a tick's end, and a pause may be left out.
            assert _value(found[3]) - _value(found[2]) <= len(requests[0]) - len(lines) + 3
            assert _value(found[2]) <= min(len(lines) + 3, _value(found[3]))
        elif found := re.search(rf"(?:spends|takes) {_TIME}(?! on)", text):
            times = self.requests(pod, since, until)[1]
            assert np.quantile(times, 0.05) / 2 < _value(found[1]) < 1.05 * np.quantile(times, 0.95)
            self.checked["time"] += 1
        else:
            assert not re.search(rf"{_COUNT} (of|times)\b", text), f"no check reads this: {text}"

    def check_verdict(self, verdict, now):
        """`verdict` is the JSON object as it stood at the time `now`."""
        since, first = moment(verdict["started_at"]), verdict["causes"][0]
        until = moment(verdict["ended_at"]) if verdict["ended_at"] else now
        for line in verdict["impact"]:
            self.check_impact(line, since, until)
        for cause in verdict["causes"]:
            for reason in cause["evidence"]:
                assert since <= moment(reason["since"]) <= until
                if reason["until"]:
                    self.check_reason(
                        cause["instance"], reason["text"], *map(moment, (reason["since"], reason["until"]))
                    )
        failures = self.requests(first["instance"], since, until)[2].sum()
        # Nothing that the suspect did is left out, however long ago it began.
        for text in [each["text"] for each in first["evidence"]] + verdict["errors"]:
            if found := re.search(rf"fails\b.* {_COUNT} of |, {_COUNT} times", text):
                assert 0 <= failures - _value(found[1] or found[2]) <= _DOUBTED * (" log" in text), text
                self.checked["whole"] += 1
        usual = np.median(self.requests(first["service"], 0, 280)[1])
        assert verdict["examples"]
        for example in verdict["examples"]:
            end, time, failed = self.spans[tuple(example)]
            assert since <= end <= until
            assert failed if " failing" in verdict["summary"] else failed or time > 3 * usual

    def check_page(self, html, verdict):
        """Of an incident that has ended."""
        since, until, first = moment(verdict["started_at"]), moment(verdict["ended_at"]), verdict["causes"][0]
        text = " ".join(
            unescape(re.sub(r"<[^>]*>", " ", html.partition("<article")[2].partition("</article")[0])).split()
        )
        for line in (*verdict["impact"], *verdict["errors"]):
            assert line in text
        # Wherever a sentence stands, it has the same time.
        for reason in first["evidence"]:
            clocks = re.findall(rf"(\d\d:\d\d:\d\d) (?:{first['instance']} )?{re.escape(reason['text'])}", text)
            assert set(clocks) == {reason["since"][11:19]}
        listed = re.findall(rf"{_COUNT} times on (\S+), first by \S+ (.*?) <\*>", text)
        for count, pod, line in listed:
            assert 0 <= len(self.logged(pod, line, since, until)) - _value(count) <= _DOUBTED
            self.checked["listed"] += 1
        assert listed or not any("new error log" in each["text"] for each in first["evidence"])
        for title, plot in re.findall(r'aria-label="([^"]*)" data-plot="([^"]*)"', html):
            if re.search("[Ff]ail|Share of the log", title):
                assert json.loads(unescape(plot))["usual"] < 1e-6, title
                self.checked["chart"] += 1
