"""On quorum queues Celery gives up global prefetch, and delays tasks through 28 levels of TTL and dead-lettering."""

import celery_checks


def main(url):
    celery_checks.main(url, "quorum")
