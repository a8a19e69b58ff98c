"""graphlift's ops in terms of its simpler ones. Every export table falls back on these rows."""

from graphlift._lazy import import_all

import_all(__name__)
