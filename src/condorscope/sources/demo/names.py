"""The simulated pool's institutions and projects. None of them exists."""

from condorscope.model.directory import DirectoryEntry, EntryKind

_STATE, _LAKESIDE, _COASTAL = "Example State University", "Lakeside College", "Coastal Institute"
_PROJECTS = (
    ("SkySurvey", _STATE, "Astronomy", "Stacks each night's frames of a sky survey."),
    ("PlantGenomes", _LAKESIDE, "Biology", "Aligns the reads of crop genomes."),
    ("OceanModel", _COASTAL, "Earth sciences", "Runs ensembles of a regional ocean model."),
    ("Catalysis", _STATE, "Chemistry", "Screens catalysts with density functional theory."),
    ("Neutrinos", _STATE, "Physics", "Simulates a neutrino detector."),
    ("LaborMarkets", _LAKESIDE, "Economics", "Bootstraps models of wages."),
    ("BrainMaps", _COASTAL, "Biology", "Traces nerve fibres in brain scans."),
    ("CellImaging", _STATE, "Biology", "Trains networks that find cells in images."),
)
ENTRIES = (
    DirectoryEntry(
        EntryKind.SITE, "Main-Campus", institution=_STATE, latitude=41.6, longitude=-93.6
    ),
    DirectoryEntry(
        EntryKind.SITE, "Lakeside-College", institution=_LAKESIDE, latitude=46.8, longitude=-92.1
    ),
    DirectoryEntry(
        EntryKind.SITE, "Coastal-Institute", institution=_COASTAL, latitude=44.6, longitude=-124.0
    ),
    *(
        DirectoryEntry(
            EntryKind.PROJECT, name, None, institution, description, f"{field} department", field
        )
        for name, institution, field, description in _PROJECTS
    ),
)
