"""Two environments whose pods have the same names."""

from sending import entries, measured, pod, served

from firstfault.serve.grpc_server import member
from firstfault.v1.incidents_pb2 import Member

PROD, STAGING = (pod("pay-0", deployment_environment=name, k8s_node_name=f"{name}-a") for name in ("prod", "staging"))


def test_they_share_neither_a_pod_nor_a_workload():
    found = entries(served(PROD, 1), served(STAGING, 11), served(PROD, 11), measured(STAGING, 11))
    assert {name: each.instance.workload for name, each in found.items()} == {
        "pod:prod//shop/pay-0": "prod//shop/pay",
        "pod:staging//shop/pay-0": "staging//shop/pay",
    }
    # The processor's own test expects this form.
    assert member(Member.ROLE_SUSPECT, found["pod:prod//shop/pay-0"].instance) == Member(
        role=Member.ROLE_SUSPECT, instance="pay-0", service="pay", namespace="shop", scope="prod//shop"
    )


def test_metrics_that_name_no_environment_go_by_their_node():
    found = entries(served(PROD, 1), served(STAGING, 1), measured(pod("pay-0", k8s_node_name="prod-a"), 11))
    assert [(name, each.seen > each.first) for name, each in found.items()] == [
        ("pod:prod//shop/pay-0", True),
        ("pod:staging//shop/pay-0", False),
    ]


def test_one_environment_changes_no_id_however_it_is_spelled():
    found = entries(served(PROD, 1), measured(PROD | {"deployment.environment": "production"}, 1))
    assert list(found) == ["pod:/shop/pay-0"]
