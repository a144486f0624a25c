"""Real Prometheus, the alert rules and the dashboard."""

import json
import re
import subprocess
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from urllib.parse import quote

import pytest
import yaml
from prometheus_client import REGISTRY

import nbmilter.metrics  # noqa: F401 (declares them)
from tests.samples import gtube, message
from tests.servers.client import SmtpClient
from tests.servers.daemon import CHECKOUT
from tests.servers.ports import free_port, wait_for
from tests.servers.programs import require

ALERTS = CHECKOUT / "config/prometheus/alerts.yml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
DASHBOARD = json.loads((CHECKOUT / "config/grafana/dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]

# By alert: a series, its values each minute when all is well and when it is not, and the minutes.
CASES = {
    "NbmilterDown": ('up{job="nbmilter"}', "1x10", "0x10", 10),
    "NbmilterNextHopDown": (
        "nbmilter_next_hop_errors_total",
        "0x20 1x100",
        "0x20 1x30 2x30 3x40",
        110,
    ),
    "NbmilterScoringErrors": ('nbmilter_messages_total{verdict="error"}', "3x10", "0 0 1x10", 10),
    "NbmilterModelNotReady": ("nbmilter_model_ready", "0x30 1x60", "0x90", 90),
    "NbmilterModelStale": (
        "nbmilter_last_lesson_timestamp_seconds",
        "1+60x21000",
        "1x21000",
        21000,
    ),
    "NbmilterCorrectionsRising": (
        "nbmilter_misjudged_messages",
        "900+0.01x1500",
        "90+1x1500",
        1500,
    ),
    "NbmilterLearningDamped": ("nbmilter_learning_damped", "1x600 0x200 1x820", "1x1620", 1620),
    "NbmilterLessonsRefused": ("nbmilter_lessons_refused", "50x60 53x60", "0x60 30x60", 120),
    "NbmilterDnsFailing": (
        'nbmilter_dns_lookups_total{result="failed"}',
        "0x20 2x20",
        "0+1x40",
        40,
    ),
    "NbmilterDiskLow": ("nbmilter_state_free_bytes", "5000000000x20", "5000x20", 20),
    "NbmilterDiskAtReserve": ("nbmilter_state_room_bytes", "5000x10", "-5000x10", 10),
    "NbmilterClockLeapt": ("nbmilter_clock_leap_seconds", "0x10", "-90000x10", 10),
    "NbmilterQuarantineFailing": ("nbmilter_quarantine_failures_total", "2x10", "0 0 1x10", 10),
    "NbmilterCopyRefused": ('nbmilter_outbox_messages{state="refused"}', "0x10", "1x10", 10),
    "NbmilterCopiesWaiting": (
        'nbmilter_outbox_messages{state="waiting"}',
        "1x9 0 1x10",
        "1x20",
        20,
    ),
    "NbmilterLoginSendsSpam": ("nbmilter_worst_login_spam", "2x10", "0 0 30x10", 10),
    "NbmilterDatabaseDown": ("nbmilter_database_up", "1x10", "0x10", 10),
    "NbmilterReloadRefused": ("nbmilter_settings_current", "1x10", "0x10", 10),
    "NbmilterProcessesDying": ("nbmilter_process_restarts_total", "0 1x15", "0+1x15", 15),
    "NbmilterImapBehind": ("nbmilter_imap_lag_seconds", "300x10", "30000x10", 10),
}


@pytest.mark.parametrize("alert", RULES)
def test_each_alert_fires_when_it_should_and_only_then(alert, tmp_path):
    series, well, unwell, minutes = CASES[alert]
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": series, "values": values}],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})',
                    "eval_time": f"{minutes}m",
                    "exp_samples": [{"labels": "{}", "value": 1}] * fires,
                }
            ],
        }
        for values, fires in ((well, 0), (unwell, 1))
    ]
    every = f"{max(minutes // 30, 1)}m"
    plan = {"rule_files": [str(ALERTS)], "evaluation_interval": every, "tests": tests}
    (tmp_path / "test.yml").write_text(json.dumps(plan))

    command = [require("promtool"), "test", "rules", tmp_path / "test.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def declared_names():
    endings = {"counter": ["_total"], "histogram": ["_bucket", "_count"], "gauge": [""]}
    ours = [it for it in REGISTRY.collect() if it.name.startswith("nbmilter_")]
    return {family.name + ending for family in ours for ending in endings[family.type]}


def test_every_query_names_metrics_that_exist_and_every_metric_is_documented():
    for query in QUERIES + [rule["expr"] for rule in RULES.values()]:
        assert set() < set(re.findall(r"nbmilter_\w+", query)) <= declared_names(), query
    manual = (CHECKOUT / "docs/monitoring.md").read_text()
    for name in declared_names():
        assert f"`{re.sub('_(bucket|count)$', '', name)}`" in manual


def test_every_metric_is_on_the_dashboard_or_in_an_alert():
    used = " ".join(QUERIES + [rule["expr"] for rule in RULES.values()])
    unused = {it for it in declared_names() if re.sub("_(bucket|count)$", "", it) not in used}

    assert unused == {"nbmilter_ledger_position"}  # It only serves to compare hosts.


def test_prometheus_totals_over_two_workers_equal_the_mail_sent(start_proxy, tmp_path):
    def ask(query):
        connection = HTTPConnection("127.0.0.1", port)
        with suppress(OSError, ValueError):
            connection.request("GET", f"/api/v1/query?query={quote(query)}")
            return json.load(connection.getresponse())

    def value(query):
        answer = ask(query)
        return answer and [float(it["value"][1]) for it in answer["data"]["result"]]

    site, port = start_proxy(workers=2, policy={"quarantine_at": 5}), free_port()
    targets = [{"targets": [f"127.0.0.1:{site.port('metrics')}"]}]
    job = {"job_name": "nbmilter", "scrape_interval": "250ms", "static_configs": targets}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    with ExitStack() as running:
        command = [
            require("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
        ]
        server = subprocess.Popen(
            [*command, f"--web.listen-address=127.0.0.1:{port}"],
            cwd=tmp_path,
            stderr=subprocess.DEVNULL,
        )
        running.enter_context(server)
        running.callback(server.kill)
        for resting in site.workers():
            resting.suspend()  # So that the other worker takes this connection.
            with SmtpClient(site.port()) as client:
                for raw in [message()] * 7 + [gtube()] * 3:
                    assert client.send(raw).code == 250
            resting.resume()

        wait_for(lambda: value("nbmilter_quarantine_messages") == [6], "a scrape")
        assert value("sum(nbmilter_messages_total)") == value("nbmilter_score_count") == [20]
        assert value('sum(nbmilter_messages_total{action="quarantine"})') == [6]
        for query in QUERIES:
            assert ask(query.replace("$__rate_interval", "1m"))["status"] == "success", query
