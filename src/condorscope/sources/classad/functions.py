"""The functions of the ClassAd language, by what a search may do with them. All in lower case."""

# With the reason that each is refused for.
REFUSED = {
    "userhome": "reads the server's list of accounts",
    "usermap": "reads the server's map files",
    "eval": "can call functions that read the server's files",
}
# By the position of their options. The pattern comes first in each.
WITH_PATTERN = {
    "regexp": 2,
    "regexpmember": 2,
    "regexps": 3,
    "replace": 3,
    "replaceall": 3,
    "stringlist_regexpmember": 3,
}
# Every release has these, and what they give grows no faster than the expression itself.
# fmt: off
FOR_DAEMONS = frozenset((
    "isundefined", "iserror", "isstring", "isinteger", "isreal", "islist", "isclassad", "isboolean",
    "isabstime", "isreltime", "member", "identicalmember", "size", "sum", "avg", "min", "max",
    "anycompare", "allcompare", "time", "ifthenelse", "interval", "strcat", "toupper", "tolower",
    "substr", "strcmp", "stricmp", "regexp", "regexpmember", "stringlist_regexpmember", "int",
    "real", "string", "bool", "floor", "ceil", "ceiling", "round", "pow", "quantize", "split",
    "splitusername", "splitslotname", "stringlistsize", "stringlistsum", "stringlistavg",
    "stringlistmin", "stringlistmax", "stringlistmember", "stringlistimember",
    "stringlistsintersect",
))
ALL = FOR_DAEMONS.union(REFUSED, WITH_PATTERN, (
    "currenttime", "timezoneoffset", "daytime", "getyear", "getmonth", "getdayofyear",
    "getdayofmonth", "getdayofweek", "getdays", "gethours", "getminutes", "getseconds", "splittime",
    "formattime", "abstime", "reltime", "join", "log", "random", "versioncmp", "versionle",
    "versionlt", "versionge", "versiongt", "versioneq", "version_in_range", "unparse", "unresolved",
    "debug", "envv1tov2", "mergeenvironment", "listtoargs", "argstolist", "stringlistsubsetmatch",
    "stringlistisubsetmatch", "splitsinful", "evalineachcontext", "countmatches",
))
# fmt: on
