load_from:
  - python_module:
      module_name: consistencia_assets.definitions
      location_name: consistencia
