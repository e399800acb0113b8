# cython: language_level=3, binding=True, auto_pickle=False, annotation_typing=False
"""The compiled twins. `__init__.py` says how they are used.

A name that is set to None at the top of a file is filled in by `twinned`, when the plain function is defined.
"""

cimport cython
cimport numpy as np
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_AsSsize_t
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from cpython.memoryview cimport PyMemoryView_FromObject, PyMemoryView_GET_BUFFER
from cpython.object cimport PyObject, PyObject_GenericGetAttr
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_SET_ITEM
from libc.math cimport fabs, llrint, rint, sqrt
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memmove, memset

from types import MemberDescriptorType, SimpleNamespace

from numpy import concatenate
from xxhash import xxh3_64_digest, xxh3_64_intdigest

cdef extern from "Python.h":
    ctypedef struct PyTypeObject:
        unsigned int tp_version_tag
        object (*tp_getattro)(object, object)

    ctypedef struct PyDictObject:
        void* ma_keys

    PyTypeObject* Py_TYPE(object)
    PyObject* _PyType_Lookup(PyTypeObject*, object)
    bint PyObject_TypeCheck(object, PyTypeObject*)
    Py_ssize_t PyDict_GET_SIZE(object)
    object PyObject_GenericGetDict(object, void*)
    object PyType_GenericAlloc(PyTypeObject*, Py_ssize_t)
    void* PyUnicode_DATA(object)
    Py_ssize_t PyUnicode_GET_LENGTH(object)
    bint PyUnicode_IS_ASCII(object)

cdef extern from *:
    unsigned long TRUETICK_SOURCES_CHECKSUM  # The build defines it.

SOURCES_CHECKSUM = TRUETICK_SOURCES_CHECKSUM

plain = SimpleNamespace()  # Each twin's plain function, under the twin's own name.

include "slots.pxi"
include "columns.pxi"
include "packing.pxi"
include "prefetch.pxi"
include "entities.pxi"
include "stores.pxi"
include "inputs.pxi"
include "digests.pxi"
include "deltas.pxi"
include "marks.pxi"
include "sending.pxi"
include "exact.pxi"
include "sight.pxi"
include "blending.pxi"
include "simulating.pxi"
include "recording.pxi"
include "replaying.pxi"
include "ticks.pxi"
include "lockstep.pxi"
include "hosting.pxi"
