// Stands in for src/import-module.ts beside the bundle, since code that comes from V8's cache cannot use import().
'use strict';

exports.importModule = (url) => import(url);
