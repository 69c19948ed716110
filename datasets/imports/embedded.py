"""The descriptions inside an import's images: taken as captions on request, and otherwise offered."""

from datasets.formats import values
from datasets.formats.descriptions import embedded_description
from datasets.formats.records import Entry, Limits, ReadContext, SourceFile, Texts
from datasets.formats.scanner import AnnotationFile
from datasets.imports.report import Report
from datasets.imports.writer import ImportItem


class EmbeddedCaptions:
    def __init__(self, report: Report, limits: Limits, *, takes: bool) -> None:
        self._report = report
        self._limits = limits
        self._takes = takes
        self._first_offer: tuple[str, str] | None = None
        self._offers = 0

    def look_in(self, file: SourceFile, data: bytes, item: ImportItem) -> None:
        """Add the image's description to the item, or offer it if the image is new and gets no caption."""
        is_new = item.size is not None
        has_captions = any(entry.captions for _, entry in item.entries)
        if not self._takes and (has_captions or not is_new):
            return
        if not (text := embedded_description(data)):
            return
        if self._takes:
            context = ReadContext(file, self._limits, problems=self._report.problems)
            captions = Texts.of(values.caption(context, text, image=item.name, line=None))
            listing = AnnotationFile(file.path, [], per_image=True)
            item.entries = [*item.entries, (listing, Entry(item.name, captions=captions))]
        else:
            self._offers += 1
            self._first_offer = self._first_offer or (file.path, text)

    def report_offers(self) -> None:
        if self._first_offer:
            path, text = self._first_offer
            others = f" So do {self._offers - 1:,} more." if self._offers > 1 else ""
            message = (
                f"The image holds a description, which was not taken: {values.excerpt(text)}.{others} "
                "To take them as captions, choose “Take descriptions inside images” "
                "or use --embedded-captions."
            )
            self._report.problem(path, None, message)
