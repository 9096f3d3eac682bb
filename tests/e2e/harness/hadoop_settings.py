"""Hadoop's files of settings, such as core-site.xml."""


def write_site_file(file, settings):
    properties = [f"<property><name>{key}</name><value>{it}</value></property>" for key, it in settings.items()]
    file.write_text(f"<configuration>{''.join(properties)}</configuration>")
