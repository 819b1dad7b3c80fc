"""The first frame of a DICOM file, as its tags say to show it."""

import io
import struct
import zlib

import numpy as np
import pydicom
from pydicom import encaps, filereader, pixels, uid

from foveal.images import jpeg
from foveal.images.arrays import from_array
from foveal.images.limits import MAX_FILE_BYTES, CannotNow, check_dimensions
from foveal.images.picture import Picture
from foveal_client.errors import BadImage, TooLarge

_HOUNSFIELD_RANGE = (-1024, 3071)


def decode(data: bytes) -> Picture:
    dataset = _read(data)
    stored = pixels.pixel_array(dataset, index=0)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(stored, dataset)
        # Palettes often hold 8-bit entries in 16-bit words.
        bits = min(8 * colours.itemsize, dataset.RedPaletteColorLookupTableDescriptor[2])
        return from_array(_to_bytes(colours, 0, 2**bits - 1))
    if dataset.SamplesPerPixel == 3:  # pydicom has already turned YBR into RGB.
        return from_array(_to_bytes(stored, *_stored_range(dataset)))
    return _grey(stored, dataset)


def _read(data: bytes) -> pydicom.Dataset:
    _check_inflated_size(data)
    dataset = pydicom.dcmread(io.BytesIO(data), force=True)
    if not any(kind + "PixelData" in dataset for kind in ("", "Float", "DoubleFloat")):
        raise BadImage(
            "the DICOM file holds no image (it is a report, a plan or an index, or is cut "
            "short); leave it out, or copy it again"
        )
    check_dimensions(dataset.Columns, dataset.Rows)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    _check_decoder(dataset)
    _check_compressed_size(dataset)
    # Enhanced files keep the rescale and the window in nested groups.
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in dataset.get(groups, [])[:1]:
            for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
                for tags in group.get(name, [])[:1]:
                    dataset.update(tags)
    return dataset


def _check_inflated_size(data: bytes) -> None:
    """pydicom inflates a deflated file whole, however large it turns out."""
    file = io.BytesIO(data)
    filereader.read_preamble(file, force=True)
    meta = filereader.read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (chunk := file.read(1 << 14)):
        size += len(inflater.decompress(chunk))
        if size > MAX_FILE_BYTES:
            raise TooLarge(
                f"the DICOM file inflates to over {MAX_FILE_BYTES >> 20} MiB; export one frame"
            )


def _check_decoder(dataset: pydicom.Dataset) -> None:
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        decoder = pixels.get_decoder(syntax)
    except NotImplementedError:
        raise BadImage(f"DICOM in {syntax.name} is not supported; export it uncompressed") from None
    # Pillow offers itself for extended JPEG, but reads only the 8-bit kind.
    beyond_pillow = syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8
    if not decoder.is_available or (beyond_pillow and decoder.available_plugins == ("pillow",)):
        raise CannotNow(
            f"DICOM in {syntax.name} needs a decoder that is not installed; install foveal's "
            "`dicom` extra and restart, or export it uncompressed"
        )


def _check_compressed_size(dataset: pydicom.Dataset) -> None:
    """Decoders make room for the size in the frame's own header, whatever the tags say."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if not syntax.is_compressed or syntax == uid.RLELossless:
        return
    frames = int(dataset.get("NumberOfFrames") or 1)
    frame = encaps.get_frame(dataset.PixelData, 0, number_of_frames=frames)
    if syntax in uid.JPEG2000TransferSyntaxes:
        width, height = struct.unpack_from(">II", frame, frame.index(b"\xff\x4f\xff\x51") + 8)
    else:
        width, height = jpeg.size(frame)
    if width * height > dataset.Columns * dataset.Rows:
        raise ValueError("its frame is larger than its tags say")


def _grey(stored: np.ndarray, dataset: pydicom.Dataset) -> Picture:
    """Rescale, window, then invert."""
    inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    values = pixels.apply_modality_lut(stored, dataset)
    if dataset.get("VOILUTSequence"):
        values = pixels.apply_voi(np.rint(values).astype(np.int32), dataset)
        black, white = _table_range(dataset.VOILUTSequence)
    elif _has_window(dataset):
        values = pixels.apply_windowing(values, dataset)
        with np.errstate(over="ignore"):
            black, white = pixels.apply_windowing(np.array([-1e30, 1e30]), dataset)
    elif dataset.get("ModalityLUTSequence"):
        black, white = _table_range(dataset.ModalityLUTSequence)
    elif dataset.get("Modality") == "CT" and "RescaleIntercept" in dataset and stored.itemsize > 1:
        black, white = _HOUNSFIELD_RANGE
    elif dataset.get("BitsStored", 32) < 16:
        black, white = sorted(pixels.apply_modality_lut(np.array(_stored_range(dataset)), dataset))
    elif stored.itemsize == 2 and stored.min() >= 0:
        # The tags say no more than a 16-bit PNG does, so the same rule applies.
        picture = from_array(stored.astype(np.uint16))
        return picture.negative() if inverted else picture
    else:
        black, white = np.nanmin(values), np.nanmax(values)
    shown = _to_bytes(values, black, white)
    return from_array(255 - shown if inverted else shown)


def _has_window(dataset: pydicom.Dataset) -> bool:
    """Some scanners write an empty window, or one of zero width."""
    centre, width = dataset.get("WindowCenter"), dataset.get("WindowWidth")
    return centre is not None and width is not None and np.ravel(width)[0] > 0


def _stored_range(dataset: pydicom.Dataset) -> tuple[int, int]:
    count = 2**dataset.BitsStored
    return (-count // 2, count // 2 - 1) if dataset.PixelRepresentation else (0, count - 1)


def _table_range(tables: pydicom.Sequence) -> tuple[int, int]:
    return 0, 2 ** tables[0].LUTDescriptor[2] - 1


def _to_bytes(values: np.ndarray, black: float, white: float) -> np.ndarray:
    levels = (values - float(black)) * (255 / (float(white) - float(black) or 1))
    return np.nan_to_num(levels, copy=False).clip(0, 255).round().astype(np.uint8)
