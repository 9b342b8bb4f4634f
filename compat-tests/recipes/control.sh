set -e
control() { curl -sS --fail-with-body "$HEADRACE_URL/.test/$1" -d "${2:-}"; }

control topic/seed '{"topic": "orders", "messages": ["plain", {"key": "ada", "json": {"id": 1}}]}'
control topic/wait-for-messages '{"topic": "orders", "count": 2, "timeout": "10s"}'
control fault/add '{"effect": "error", "request": "Produce", "code": "NOT_LEADER_OR_FOLLOWER"}'
control clock/advance '{"by": "30m"}'
control reset
