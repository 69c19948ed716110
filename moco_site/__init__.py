APPS = ("moco_site", "captioning", "datasets", "worker")
