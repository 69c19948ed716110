from datasets.core.forms import OptionsForm
from datasets.imports.options import ImportParams


class ImportOptionsForm(OptionsForm[ImportParams]):
    declared = ImportParams
