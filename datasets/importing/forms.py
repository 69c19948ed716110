from datasets.core.forms import OptionsForm
from datasets.importing.options import ImportParams


class ImportOptionsForm(OptionsForm[ImportParams]):
    declared = ImportParams
