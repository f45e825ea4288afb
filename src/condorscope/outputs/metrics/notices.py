"""The series of the outbox."""

from collections.abc import Iterable

from condorscope.model.problems import AddressState
from condorscope.outputs.metrics import catalog
from condorscope.outputs.metrics.samples import Samples


def notice_samples(addresses: Iterable[AddressState]) -> Samples:
    samples = Samples()
    for address in (each for each in addresses if each.is_admins):
        samples.set(catalog.NOTICES_WAITING, (address.name,), address.waiting)
        if address.failure or address.last_delivered_at:
            samples.set(catalog.NOTICE_ADDRESS_UP, (address.name,), not address.failure)
    return samples
