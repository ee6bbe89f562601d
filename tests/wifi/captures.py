"""Small captures of every format, written from the formats' layouts."""

import io
import json
import struct

import h5py
import numpy as np
from scipy.io import savemat

from headcount.wifi.formats import intel5300, pcap, picoscenes

SENDER = bytes.fromhex("020000000001")


def values(packets, *shape, reach=100):
    parts = np.random.default_rng(0).integers(-reach, reach, (packets, *shape, 2))
    return parts[..., 0] + 1j * parts[..., 1]


def esp_line(tick_us, csi, sender="02:00:00:00:00:01"):
    numbers = np.column_stack([csi.imag, csi.real]).astype(int).ravel().tolist()
    head = f"CSI_DATA,7,{sender},-30,11,1,6,1,0,1,0,1,0,0,-93,0,13,0,{tick_us},0,67,0"
    return f'{head},{len(numbers)},0,"{str(numbers).replace(" ", "")}"\n'.encode()


def nexmon_payload(sequence, csi, chip=0x65):
    header = b"\x11\x11\xd0\x88" + SENDER + struct.pack("<4H", sequence % 2**16, 0, 0x1006, chip)
    return header + np.column_stack([csi.real, csi.imag]).astype("<i2").tobytes()


def ruview_payload(sequence, csi):
    header = struct.pack("<IBBHIIbbH", 0xC5110001, 3, 1, len(csi), 2437, sequence, -40, -90, 0)
    return header + np.column_stack([csi.imag, csi.real]).astype("i1").tobytes()


def as_pcap(payloads, step_us=10_000):
    records = (pcap.encode(each, 10**15 + n * step_us, 5500) for n, each in enumerate(payloads))
    return pcap.FILE_HEADER + b"".join(records)


def as_tagged_pcapng(payloads):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack(">II", kind, len(body) + 12) + body + struct.pack(">I", len(body) + 12)

    made = block(pcap.SECTION, struct.pack(">IHHq", 0x1A2B3C4D, 1, 0, -1))
    made += block(pcap.INTERFACE, struct.pack(">HHIHHB7x", 1, 0, 0, 9, 1, 9))
    for number, payload in enumerate(payloads):
        frame = bytes(12) + b"\x81\0\0\5\x08\0" + pcap.encode(payload, 0, 5500)[16:]
        made += block(
            6, struct.pack(">IQII", 0, 10**18 + number * 10**7, *[len(frame)] * 2) + frame
        )
    return made


def atheros_record(tick_us, csi, order):
    parts = np.stack([csi.imag, csi.real], -1).transpose(2, 0, 1, 3).astype(int).ravel()
    packed = sum((int(part) & 1023) << 10 * n for n, part in enumerate(parts))
    body = packed.to_bytes(len(parts) * 10 // 8, "little")
    fields = 49 + len(body), tick_us, len(body), 2437, 56, *csi.shape[:2], 24
    return struct.pack(f"{order}HQHH4xBBB4xH", *fields) + body + b"\x08" * 10 + SENDER + b"\1" * 8


def feitcsi_record(tick_us, csi):
    header = struct.pack("<I42xBB4xI12x6s14xII", 4 * csi.size, *csi.shape, SENDER, tick_us, 0x200)
    return header.ljust(272, b"\0") + np.stack([csi.real, csi.imag], -1).astype("<i2").tobytes()


def samples(packets=12):
    """Each format's bytes, and the values in them. Packets are 0.01 s apart."""
    one, two = values(packets, 1, 1, 64), values(packets, 2, 1, 56)
    each, pairs = list(enumerate(one[:, 0, 0])), list(enumerate(two))
    intel = np.tile(values(packets, 1, 1, 30), (1, 3, 1, 1))
    return {
        "intel5300": (intel5300.encode_simulated(np.arange(packets) / 100, intel, first=0), intel),
        "esp-csi": (b"".join(esp_line(n * 10_000, csi) for n, csi in each), one),
        "nexmon-pcap": (as_pcap(nexmon_payload(*pair) for pair in each), one),
        "nexmon-pcapng": (as_tagged_pcapng(nexmon_payload(*pair, chip=99) for pair in each), one),
        "ruview-pcap": (as_pcap(ruview_payload(*pair) for pair in each), one),
        "atheros": (b"".join(atheros_record(n * 10_000, csi, "<") for n, csi in pairs), two),
        "atheros big": (b"".join(atheros_record(n * 10_000, csi, ">") for n, csi in pairs), two),
        "feitcsi": (b"".join(feitcsi_record(n * 10_000, csi) for n, csi in pairs), two),
    }


def picoscenes_frame(tick_us, csi):
    """As from an AX200."""

    def segment(name, version, body):
        named = struct.pack(f"<B{len(name) + 1}sH", len(name) + 1, name, version) + body
        return struct.pack("<I", len(named)) + named

    parts = np.stack([csi.real, csi.imag], -1).astype("<i2").tobytes()
    basic = struct.pack("<2xI4xH15xbb", tick_us, 2437, -92, -40)
    header = picoscenes.CSI_HEADERS[3].pack(0x2000, 1, 20, csi.shape[-1], len(csi), len(parts))
    segments = segment(b"RxSBasic", 3, basic) + segment(b"CSI", 3, header + parts)
    frame = picoscenes.MAGIC + b"\2" + segments + bytes(10) + SENDER
    return struct.pack("<I", len(frame)) + frame


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def write_hdf5(file, **arrays):
    with h5py.File(file, "w") as made:
        made.update(arrays)


def published_samples(packets=40):
    """The formats in which sets are published. Those with a clock have packets 0.01 s apart."""
    csi, time_s = values(packets, 2, 1, 56), np.arange(packets) / 100
    amplitude = np.abs(csi[:, :1]).round(2) + 1
    named = {"csi": csi, "time_s": time_s}
    frames = (picoscenes_frame(n * 10_000, each) for n, each in enumerate(csi))
    one = values(packets, 1, 1, 64)
    buffers = np.stack([one.imag, one.real], -1).astype("i1")
    lines = (
        json.dumps({"type": "raw_csi", "timestamp": at_s, "node_id": 1, "iq_hex": each.data.hex()})
        for at_s, each in zip((1.7e9 + time_s).tolist(), buffers, strict=True)
    )
    return {
        "npy": (saved(lambda file: np.save(file, csi)), csi),
        "npz": (saved(lambda file: np.savez(file, **named)), csi),
        "mat": (saved(lambda file: savemat(file, named)), csi),
        "hdf5": (saved(lambda file: write_hdf5(file, **named)), csi),
        "csv": (saved(lambda file: np.savetxt(file, amplitude[:, 0, 0], "%g", ",")), amplitude),
        "picoscenes": (b"".join(frames), csi),
        "ruview-jsonl": ("\n".join(lines).encode(), one),
    }
