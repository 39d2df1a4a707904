"""Our declarations of CUPTI against NVIDIA's own headers, which keep each record's old versions."""
import re
import unittest
from pathlib import Path

import c_header
import toolkit

ABI = (Path(__file__).resolve().parents[2] / "plugins/cupti/abi.h").read_text()
# Each of our structs, and all versions of NVIDIA's from CUDA 11.6 on.
STRUCTS = {"cu_call": r"CUpti_CallbackData", "cu_kernel": r"CUpti_ActivityKernel(?:[6-9]|\d\d)",
           "cu_copy": r"CUpti_Activity(?:Memcpy[4-9]|Memset[3-9])",
           "cu_peer_copy": r"CUpti_ActivityMemcpyPtoP[3-9]"}
# What our plain types stand for.
TYPES = {"cu_call_fn *": "CUpti_CallbackFunc", "cu_clock_fn *": "CUpti_TimestampCallbackFunc",
         "cu_request_fn *": "CUpti_BuffersCallbackRequestFunc",
         "cu_complete_fn *": "CUpti_BuffersCallbackCompleteFunc"}
HANDLES = {"CUcontext": "void *", "CUpti_SubscriberHandle": "void *",
           "CUpti_SubscriberHandle *": "void **", "CUpti_Activity **": "void **"}


def member_claims(abi: str, real: str) -> list[tuple[str, str]]:
    claims = []
    for name, body in re.findall(r"struct (\w+) \{(.*?)\};", abi, re.S):
        versions = re.findall(rf"\}}\s*({STRUCTS[name]})\s*;", real)
        claims.append((name, str(len(versions))))
        for version in versions:
            for member in re.findall(r"[ *](?!unused)(\w+);", body):
                theirs = re.sub("_(.)", lambda letter: letter[1].upper(), member)
                if member == "copy_kind" and "Memset" in version:
                    continue
                claims += [(f"{name}.{member}", claim) for claim in (
                    f"offsetof(struct {name}, {member}) == offsetof({version}, {theirs})",
                    c_header.same_type(f"__typeof__(((struct {name} *)0)->{member})",
                                       f"__typeof__((({version} *)0)->{theirs})"))]
    return claims


def function_claims(abi: str, real: str) -> list[tuple[str, str]]:
    prototypes = c_header.prototypes(real, "cupti")
    claims = []
    for name, parameters in re.findall(r"X\((\w+), \((.*)\)\)", abi):
        theirs = prototypes[f"cupti{name}"]
        types = ", ".join(HANDLES.get(each, each) for each in theirs.parameters)
        ours = ", ".join(TYPES.get(each, each) for each in c_header.split_parameters(parameters))
        claims.append((name, c_header.same_type(f"unsigned({ours})", f"{theirs.result}({types})")))
    for ours, theirs in TYPES.items():
        [(result, parameters)] = re.findall(rf"typedef (\w+) \(\s*\*{theirs}\)\(([^)]*)\)", real)
        parameters = parameters.replace("CUcontext", HANDLES["CUcontext"])
        claims.append((ours, c_header.same_type(ours, f"{result} (*)({parameters})")))
    return claims


def mismatches(abi: str) -> list[str]:
    folder = toolkit.find("include/cupti.h", "cuda-cupti-dev").parent
    real = c_header.preprocess("#include <cupti.h>", f"-isystem{folder}")
    abi = c_header.without_comments(abi)
    constants = [(f"CU_{name}", f"CU_{name} == (int)CUPTI_{name}")
                 for name in re.findall(r"CU_(\w+) =", abi)]
    claims = constants + member_claims(abi, real) + function_claims(abi, real)
    return c_header.false_claims(f"#include <cupti.h>\n{abi}", claims, f"-isystem{folder}")


class HeaderTest(unittest.TestCase):
    def test_every_declaration_matches(self) -> None:
        self.assertEqual(mismatches(ABI), [])

    def test_a_wrong_offset_constant_or_parameter_is_found(self) -> None:
        wrong = (ABI.replace("unused_ids[6]", "unused_ids[5]").replace("= 39", "= 38")
                 .replace("uint32_t, size_t *", "uint32_t, uint32_t *")
                 .replace("size_t valid_size", "int valid_size"))
        self.assertEqual(mismatches(wrong),
                         ["ActivityGetNumDroppedRecords",
                          "CU_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED", "cu_complete_fn *",
                          "cu_peer_copy.correlation_id"])
