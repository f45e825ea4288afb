"""A worker imports this as it starts. Apprise takes seconds to load its services, and on a busy
machine that would use up a delivery's deadline."""

from condorscope.problems.notices.addresses import apprise_service

apprise_service("json://localhost")
