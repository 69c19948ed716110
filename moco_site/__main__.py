from moco_site.cli import main

main()
