from django.forms.renderers import TemplatesSetting


class FormRenderer(TemplatesSetting):
    """Makes `{{ form }}` and `{{ form.field.as_field_group }}` use the site's markup."""

    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"
